/*
 * btree_family.h
 *	  The btree operator families that killidx's families mirror.
 *
 * A killidx family holds only operators and the comparison function.  Whatever
 * else is known about an ordering is asked of its twin: the btree family with
 * the same members.
 */
#ifndef KILLIDX_BASE_BTREE_FAMILY_H
#define KILLIDX_BASE_BTREE_FAMILY_H

#include "utils/relcache.h"

#define KI_METHOD_NAME "killidx"

extern Oid ki_btree_family(Oid family, Oid type);
extern Oid ki_interchangeable_btree_family(Oid family, Oid type);
extern bool ki_index_has_equal_images(Relation index);
extern void ki_check_default_opclass(Oid table, Oid type);
extern void ki_check_opclasses(Relation heap, Relation index);
extern int ki_errhint_sync_opclasses(void);

#endif /* KILLIDX_BASE_BTREE_FAMILY_H */
