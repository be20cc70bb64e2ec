/*
 * cleaner.h
 *	  Sets up the background cleaner and its settings.
 */
#ifndef KILLIDX_CLEANER_CLEANER_H
#define KILLIDX_CLEANER_CLEANER_H

extern bool ki_cleaner;
extern bool ki_cleaner_vacuum;
extern int ki_cleaner_share;
extern bool ki_track_deletes;

extern void ki_cleaner_init(void);
extern void ki_cleaner_leave_database(Oid database);

#endif /* KILLIDX_CLEANER_CLEANER_H */
