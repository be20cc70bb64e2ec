/*
 * skip.h
 *	  Decides which marked entries a snapshot may skip.
 */
#ifndef KILLIDX_FORMAT_SKIP_H
#define KILLIDX_FORMAT_SKIP_H

#include "format/entry.h"

extern uint16 ki_skippable_marks(Page leaf, KiSnapshot *snap);
extern uint16 ki_skippable_new_marks(const KiHorizon *horizon,
									 KiSnapshot *snap);

#endif /* KILLIDX_FORMAT_SKIP_H */
