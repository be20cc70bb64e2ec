/*
 * page.c
 *	  Starts tree pages, and checks them before they are read.
 */
#include "postgres.h"

#include "format/page.h"

StaticAssertDecl(sizeof(KiPageTail) == 72, "the page tail has no padding");

/* Starts a page with no neighbours.  Its high key must be appended first. */
void
ki_page_init(Page page, KiLink self, int level)
{
	KiPageTail *tail = ki_tail(page);

	PageInit(page, BLCKSZ, sizeof(KiPageTail));
	tail->kpt_self = self;
	tail->kpt_right = KI_NO_LINK;
	tail->kpt_left = InvalidBlockNumber;
	tail->kpt_level = level;
	tail->kpt_page_id = KI_PAGE_ID;
}

/* What kpt_counted_end must be on a page whose items were just laid out. */
OffsetNumber
ki_new_counted_end(const KiIndex *index, Page page)
{
	if (index->format == KI_FORMAT_1 || !ki_page_is_leaf(page))
		return InvalidOffsetNumber;
	return ki_page_end(page);
}

/*
 * The checks that make it safe to read the tail and the line pointers of a
 * locked page.  Items are checked as they are read.  Free pages pass.
 */
void
ki_check_page(const KiIndex *index, Page page, BlockNumber block)
{
	PageHeader header = (PageHeader) page;
	KiPageTail *tail = ki_tail(page);

	if (PageIsNew(page))
		return;
	if (unlikely(header->pd_special != KI_TAIL_OFFSET ||
				 header->pd_upper > KI_TAIL_OFFSET ||
				 header->pd_lower > header->pd_upper ||
				 header->pd_lower < SizeOfPageHeaderData ||
				 header->pd_lower % sizeof(ItemIdData) != 0 ||
				 header->pd_upper % MAXIMUM_ALIGNOF != 0))
		ki_report_damage(index, block, "invalid page header");
	if (unlikely(tail->kpt_page_id != KI_PAGE_ID ||
				 tail->kpt_self.block != block ||
				 tail->kpt_level > KI_MAX_LEVEL))
		ki_report_damage(index, block, "invalid page tail");
	if (unlikely(ki_page_nitems(page) < (ki_page_is_leaf(page) ? 0 : 1) &&
				 !ki_page_is_free(page)))
		ki_report_damage(index, block, "too few items");
}

/* Like ki_check_page.  The root is always there, and alone on its level. */
void
ki_check_root(const KiIndex *index, Page page)
{
	ki_check_page(index, page, KI_ROOT_BLOCK);
	if (unlikely(PageIsNew(page) || ki_tail(page)->kpt_flags != 0 ||
				 !ki_link_equals(ki_tail(page)->kpt_self, KI_ROOT_LINK) ||
				 !ki_page_is_leftmost(page) || !ki_page_is_rightmost(page)))
		ki_report_damage(index, KI_ROOT_BLOCK, "not a root page");
}

/* Checks the locked page that a link led to.  True if the link still names it. */
bool
ki_page_matches(const KiIndex *index, Page page, KiLink link, int level)
{
	ki_check_page(index, page, link.block);
	return !ki_page_is_free(page) &&
		   ki_tail(page)->kpt_self.generation == link.generation &&
		   ki_tail(page)->kpt_level == level;
}
