/*
 * ascending.c
 *	  Tells how steadily the inserts into a page have been ascending.
 *
 * A split uses this to choose how full to leave the left half.  The measure is
 * a score: it grows by one for an insert just after the previous one, and is
 * halved by a jump to anywhere else.  The first insert after items have moved
 * does neither.
 *
 * Most pages update the score with each insert.  On a leaf of format 2 it is
 * worked out when needed, from the fact that each insert puts its item just
 * below the previous one in memory.  Replay works it out too, so the result for
 * a given page must never change.
 */
#include "postgres.h"

#include "format/ascending.h"

/* Whatever came before this many jumps is too little to matter. */
#define MAX_JUMPS 6

/* Updates the score of a page that keeps it in the tail. */
void
ki_track_insert(Page page, OffsetNumber offset)
{
	KiPageTail *tail = ki_tail(page);
	OffsetNumber last = tail->kpt_last_insert;

	Assert(!ki_is_format2_leaf(page));
	tail->kpt_last_insert = offset;
	if (last == InvalidOffsetNumber)
		return;
	if (offset != last + 1)
		tail->kpt_ascending /= 2;
	else if (tail->kpt_ascending < PG_UINT16_MAX)
		tail->kpt_ascending++;
}

/*
 * Returns the item that sorted just before this one when it was inserted.
 * Items at lower addresses were not there yet.
 */
static inline ItemId
predecessor_on_arrival(Page page, ItemId id)
{
	ItemId high_key = PageGetItemId(page, KI_HIGH_KEY);
	ItemId other = id - 1;

	while (other > high_key && other->lp_off < id->lp_off)
		other--;
	return other;
}

/* Returns the line pointer of the entry at this address, or NULL. */
static ItemId
entry_at(Page page, unsigned address)
{
	ItemId first = PageGetItemId(page, KI_FIRST_ITEM);

	for (ItemId id = PageGetItemId(page, ki_page_end(page) - 1); id >= first;
		 id--)
	{
		if (id->lp_off == address)
			return id;
	}
	return NULL;
}

/*
 * Returns the page's score.  We go back through the uncounted inserts, newest
 * first.  Each ascending step is worth half as much for every later jump.
 * Only line pointers are read, so damage can do no more than spoil the result.
 */
int
ki_ascending_score(Page page)
{
	int steps = ki_uncounted_inserts(page) - 1;
	int jumps = 0;
	uint32 scaled = 0; /* the score, times 2 to the power of MAX_JUMPS */
	ItemId id;

	if (steps <= 0)
		return ki_tail(page)->kpt_ascending;

	id = entry_at(page, ((PageHeader) page)->pd_upper);
	for (; steps > 0 && id != NULL; steps--)
	{
		unsigned previous = id->lp_off + MAXALIGN(id->lp_len);
		ItemId before = predecessor_on_arrival(page, id);

		if (before->lp_off == previous &&
			before != PageGetItemId(page, KI_HIGH_KEY))
		{
			scaled += 1 << (MAX_JUMPS - jumps);
			id = before;
		}
		else
			id = ++jumps < MAX_JUMPS ? entry_at(page, previous) : NULL;
	}
	if (steps == 0)
		scaled += ki_tail(page)->kpt_ascending << (MAX_JUMPS - jumps);
	return (int) Min(scaled >> MAX_JUMPS, PG_UINT16_MAX);
}
