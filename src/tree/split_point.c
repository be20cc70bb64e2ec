/*
 * split_point.c
 *	  Chooses where to divide a full page.
 *
 * We line up the page's items with the new item among them, pick a size for
 * the left half from the way that inserts have been arriving, and look around
 * it for the cut with the shortest separator.  Cut n is just before item n.
 */
#include "postgres.h"

#include "base/settings.h"
#include "format/ascending.h"
#include "format/compare.h"
#include "format/separator.h"
#include "tree/split_point.h"

#define PERCENT(n) (KI_PAGE_CAPACITY * (n) / 100)

#define INTERNAL_FILLFACTOR 90

/* This many inserts in a row, each just after the last, count as ascending. */
#define ASCENDING_SCORE 8

typedef struct Lineup
{
	const KiIndex *index;
	Page page;
	int score; /* the page's ki_ascending_score */
	int count;
	int new_item; /* its position, or that of the item it must stay with */
	bool new_item_alone; /* is it an item of its own? */
	int reached;		 /* the space used up to the end of the new item */
	IndexTuple tuples[MaxOffsetNumber / 2];
	int space_before[MaxOffsetNumber / 2 + 1];
} Lineup;

/* The size wanted for the left half, and how far from it we may go. */
typedef struct Aim
{
	int space;
	int leeway;
} Aim;

static void
line_up_item(Lineup *lineup, IndexTuple tuple, int space)
{
	if (lineup->count == lengthof(lineup->tuples))
		ki_report_damage(lineup->index, ki_page_block(lineup->page),
						 "items overlap");
	lineup->tuples[lineup->count] = tuple;
	lineup->space_before[lineup->count + 1] =
		lineup->space_before[lineup->count] + space;
	if (lineup->count <= lineup->new_item)
		lineup->reached += space;
	lineup->count++;
}

/*
 * A new downlink goes with the child that splits, and a new entry with the
 * posting list that surrounds its TID.
 */
static void
line_up(Lineup *lineup, const KiNewItem *new_item, int new_item_space)
{
	const KiIndex *index = lineup->index;
	Page page = lineup->page;
	OffsetNumber end = ki_page_end(page);
	KiSpot spot = {InvalidOffsetNumber, 0};

	if (ki_page_is_leaf(page))
		spot = ki_leaf_search(index, page, new_item->key);
	else
		spot.offset = ki_choose_child(index, page, new_item->key, false);

	lineup->count = lineup->reached = lineup->space_before[0] = 0;
	lineup->new_item = spot.offset - KI_FIRST_ITEM;
	lineup->new_item_alone = ki_page_is_leaf(page) && spot.slot == 0;
	for (OffsetNumber offset = KI_FIRST_ITEM; offset <= end; offset++)
	{
		int extra = offset == spot.offset ? new_item_space : 0;

		if (offset == spot.offset && lineup->new_item_alone)
		{
			line_up_item(lineup, new_item->entry, extra);
			extra = 0;
		}
		if (offset < end)
		{
			KiItem item = ki_item(index, page, offset);

			line_up_item(lineup, item.tuple,
						 KI_ITEM_SPACE(item.length) + extra);
		}
	}
}

/*
 * True if both halves fit their pages.  For the left half's new high key we
 * allow the size of the first tuple on the right, which it never exceeds.
 */
static bool
halves_fit(const Lineup *lineup, int cut)
{
	int first_size = ki_tuple_size(lineup->tuples[cut]);
	int high_key_size =
		ki_tuple_size(ki_high_key(lineup->index, lineup->page));
	int left = lineup->space_before[cut] + KI_ITEM_SPACE(first_size);
	int right = lineup->space_before[lineup->count] -
				lineup->space_before[cut] + KI_ITEM_SPACE(high_key_size);

	if (!ki_page_is_leaf(lineup->page))
		right -= first_size - (int) sizeof(IndexTupleData);
	return left <= KI_PAGE_CAPACITY && right <= KI_PAGE_CAPACITY;
}

/* Lower for a cut that gives a shorter separator.  Zero cannot be bettered. */
static int
separator_cost(const Lineup *lineup, int cut)
{
	if (!ki_page_is_leaf(lineup->page))
		return ki_tuple_size(lineup->tuples[cut]);
	return ki_count_equal_columns(lineup->index, ki_page_block(lineup->page),
								  lineup->tuples[cut - 1],
								  lineup->tuples[cut]);
}

static bool
cuts_equal_keys(const Lineup *lineup, int cut)
{
	return ki_page_is_leaf(lineup->page) && cut > 0 &&
		   separator_cost(lineup, cut) == lineup->index->nkeys;
}

static Aim
choose_aim(const Lineup *lineup)
{
	Page page = lineup->page;
	int score = lineup->score;
	int reached = lineup->reached;
	int fill =
		PERCENT(ki_page_is_leaf(page) ? ki_fillfactor(lineup->index->rel) :
										INTERNAL_FILLFACTOR);
	bool near_end =
		reached >= Max(fill, PERCENT(75)) &&
		(ki_page_is_rightmost(page) || score >= ASCENDING_SCORE / 2);
	bool steady = score >= Max(ASCENDING_SCORE, lineup->count / 4);

	/*
	 * The last leaf leaves a full page behind wherever the new item goes.  That
	 * suits keys that only roughly ascend.  With random keys it keeps leaves
	 * from all filling, and then all splitting, at the same time.
	 */
	if (!near_end && !steady && ki_page_is_leaf(page) &&
		ki_page_is_rightmost(page))
		return (Aim){fill, PERCENT(2)};
	if (!near_end && !steady)
		return (Aim){lineup->space_before[lineup->count] / 2, PERCENT(5)};

	/*
	 * Inserts ascend, so no more will come before the new item.  If it is early
	 * in the page, cut just after it, between its group of keys and the next.
	 * Equal keys with ascending TIDs need no room left among them.
	 */
	if (reached < fill || cuts_equal_keys(lineup, lineup->new_item))
		return (Aim){reached, 0};
	return (Aim){fill, PERCENT(2)};
}

static int
distance(const Lineup *lineup, int cut, int space)
{
	return abs(lineup->space_before[cut] - space);
}

/* Returns zero if no cut leaves both halves room. */
static int
nearest_cut(const Lineup *lineup, int space)
{
	int best = 0;

	for (int cut = 1; cut < lineup->count; cut++)
	{
		if (best != 0 &&
			distance(lineup, cut, space) >= distance(lineup, best, space))
			break;
		if (halves_fit(lineup, cut))
			best = cut;
	}
	return best;
}

static int
cheapest_cut(const Lineup *lineup, int best, Aim aim)
{
	int best_cost = separator_cost(lineup, best);

	if (best_cost == 0)
		return best;
	for (int cut = 1; cut < lineup->count; cut++)
	{
		int cost;

		if (distance(lineup, cut, aim.space) > aim.leeway ||
			!halves_fit(lineup, cut))
			continue;
		cost = separator_cost(lineup, cut);
		if (cost < best_cost ||
			(cost == best_cost && distance(lineup, cut, aim.space) <
									  distance(lineup, best, aim.space)))
		{
			best = cut;
			best_cost = cost;
		}
	}
	return best;
}

static int
choose_cut(const Lineup *lineup)
{
	Aim aim = choose_aim(lineup);
	int cut = nearest_cut(lineup, aim.space);

	if (cut == 0 || aim.leeway == 0)
		return cut;
	cut = cheapest_cut(lineup, cut, aim);

	/* To keep one key on one leaf is worth a lopsided split. */
	if (cuts_equal_keys(lineup, cut))
		cut = cheapest_cut(lineup, cut, (Aim){aim.space, 5 * aim.leeway});
	return cut;
}

/*
 * The new item will nearly always fit its half.  If no cut allows that, we cut
 * as though it took no space, and the caller finds that it must split again.
 */
KiSplitPoint
ki_choose_split_point(const KiIndex *index, Page page,
					  const KiNewItem *new_item)
{
	Lineup lineup;
	KiSplitPoint point;
	int cut;

	lineup.index = index;
	lineup.page = page;
	lineup.score = point.score = ki_ascending_score(page);
	line_up(&lineup, new_item, new_item->space);
	cut = choose_cut(&lineup);
	if (cut == 0)
	{
		line_up(&lineup, new_item, 0);
		cut = choose_cut(&lineup);
	}
	if (cut == 0)
		ki_report_damage(index, ki_page_block(page),
						 "page is full but cannot be split");

	point.first_right =
		KI_FIRST_ITEM + cut - (lineup.new_item_alone && cut > lineup.new_item);
	if (ki_page_is_leaf(page))
		point.separator =
			ki_form_separator(index, ki_page_block(page),
							  lineup.tuples[cut - 1], lineup.tuples[cut]);
	else
		point.separator = CopyIndexTuple(lineup.tuples[cut]);
	return point;
}
