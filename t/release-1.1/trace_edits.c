/*
 * trace_edits.c
 *	  Makes release 1.1 write its page edits to the server's log.
 *
 * Only compact WAL names the edits in it.  The linker's --wrap option puts these
 * functions in the way of all edits, and the release's source stays as it is.
 */
#include "postgres.h"

#include "wal/edit.h"

extern bool __real_ki_apply_edit(const KiIndex *, Page, const KiEdit *);
extern bool __wrap_ki_apply_edit(const KiIndex *, Page, const KiEdit *);
extern void __real_ki_apply_insert(const KiIndex *, Page, const KiEdit *);
extern void __wrap_ki_apply_insert(const KiIndex *, Page, const KiEdit *);

/* Leaves out an edit that is like the one before. */
static void
trace(const KiIndex *index, const KiEdit *edit, bool afresh)
{
	static char previous[2 * NAMEDATALEN];
	char line[sizeof(previous)];

	if (index == NULL)
		return;
	snprintf(line, sizeof(line), "edit of %s: %02d:%X%s",
			 RelationGetRelationName(index->rel), ki_edit_kind(edit),
			 edit->header.ke_flags, afresh ? "*" : "");
	if (strcmp(line, previous) != 0)
		ereport(LOG, (errmsg_internal("%s", line), errhidestmt(true)));
	strlcpy(previous, line, sizeof(previous));
}

bool
__wrap_ki_apply_edit(const KiIndex *index, Page page, const KiEdit *edit)
{
	bool afresh = __real_ki_apply_edit(index, page, edit);

	trace(index, edit, afresh);
	return afresh;
}

void
__wrap_ki_apply_insert(const KiIndex *index, Page page, const KiEdit *edit)
{
	__real_ki_apply_insert(index, page, edit);
	trace(index, edit, false);
}
