/*
 * separator.h
 *	  Chooses the key that separates two neighbouring leaves.
 */
#ifndef KILLIDX_FORMAT_SEPARATOR_H
#define KILLIDX_FORMAT_SEPARATOR_H

#include "format/entry.h"

extern IndexTuple ki_form_separator(const KiIndex *index, BlockNumber block,
									IndexTuple left, IndexTuple right);

#endif /* KILLIDX_FORMAT_SEPARATOR_H */
