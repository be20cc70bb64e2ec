/*
 * avoid_split.h
 *	  Finds room on a full leaf without splitting it.
 */
#ifndef KILLIDX_INSERT_AVOID_SPLIT_H
#define KILLIDX_INSERT_AVOID_SPLIT_H

#include "tidy/tidy.h"

extern void ki_deduplicate(const KiIndex *index, Buffer buffer);
extern bool ki_avoid_split(KiTidier *tidier, Buffer buffer, int space,
						   bool new_version);

#endif /* KILLIDX_INSERT_AVOID_SPLIT_H */
