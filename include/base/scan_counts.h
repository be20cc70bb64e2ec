/*
 * scan_counts.h
 *	  What one scan has saved and done, over all its rescans.
 */
#ifndef KILLIDX_BASE_SCAN_COUNTS_H
#define KILLIDX_BASE_SCAN_COUNTS_H

/* Each heap TID of a posting list counts as one entry. */
typedef struct KiScanCounts
{
	int64 skipped;	 /* entries passed on leaves that the scan read */
	int64 summaries; /* subtrees passed unread, which hold many more */
	int64 too_old;	 /* marked entries that its snapshot was too old to skip */
	int64 marked;	 /* entries that it gave their first mark */
	int64 removed;
} KiScanCounts;

#endif /* KILLIDX_BASE_SCAN_COUNTS_H */
