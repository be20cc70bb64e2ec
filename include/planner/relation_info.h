/*
 * relation_info.h
 *	  Lets the planner do with a killidx index all that it does with a btree.
 */
#ifndef KILLIDX_PLANNER_RELATION_INFO_H
#define KILLIDX_PLANNER_RELATION_INFO_H

extern void ki_planner_init(void);

#endif /* KILLIDX_PLANNER_RELATION_INFO_H */
