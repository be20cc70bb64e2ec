/*
 * separator.c
 *	  Chooses the key that separates two neighbouring leaves.
 */
#include "postgres.h"

#include "format/compare.h"
#include "format/separator.h"

/*
 * Returns, palloc'd, the shortest separator that sorts after entry "left" and
 * not after the next entry, "right".
 */
IndexTuple
ki_form_separator(const KiIndex *index, BlockNumber block, IndexTuple left,
				  IndexTuple right)
{
	int equal = ki_count_equal_columns(index, block, left, right);
	int ncolumns = Min(equal + 1, index->nkeys);
	IndexTuple separator;

	separator =
		index_truncate_tuple(RelationGetDescr(index->rel), right, ncolumns);
	if (equal == index->nkeys)
		separator->t_tid = ki_tid_unmarked(&right->t_tid);
	else
	{
		BlockIdSet(&separator->t_tid.ip_blkid, ncolumns);
		separator->t_tid.ip_posid = 0;
	}
	return separator;
}
