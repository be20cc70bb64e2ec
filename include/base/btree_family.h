/*
 * btree_family.h
 *	  Finds the btree operator family that matches a killidx family.
 *
 * A killidx family holds only operators and comparison functions.  Everything
 * else about an ordering, such as sort support, comes from the btree family
 * that defines the same ordering.
 */
#ifndef KILLIDX_BASE_BTREE_FAMILY_H
#define KILLIDX_BASE_BTREE_FAMILY_H

#include "utils/relcache.h"

#define KI_METHOD_NAME "killidx"

extern Oid ki_btree_family(Oid family, Oid type);
extern bool ki_index_has_equal_images(Relation index);

#endif /* KILLIDX_BASE_BTREE_FAMILY_H */
