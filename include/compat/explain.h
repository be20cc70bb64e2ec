/*
 * explain.h
 *	  The hook that adds to a node's EXPLAIN output, from version 18 on.
 */
#ifndef KILLIDX_COMPAT_EXPLAIN_H
#define KILLIDX_COMPAT_EXPLAIN_H

#include "commands/explain.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif

#define KI_HAS_EXPLAIN_NODE_HOOK (PG_VERSION_NUM >= 180000)

typedef void (*KiExplainNodeHook)(PlanState *node, List *ancestors,
								  const char *relationship,
								  const char *plan_name, ExplainState *es);

/* Returns the hook that was there.  An older server never calls the new one. */
static inline KiExplainNodeHook
ki_set_explain_node_hook(KiExplainNodeHook hook)
{
	KiExplainNodeHook previous = NULL;

#if KI_HAS_EXPLAIN_NODE_HOOK
	previous = explain_per_node_hook;
	explain_per_node_hook = hook;
#endif
	return previous;
}

#endif /* KILLIDX_COMPAT_EXPLAIN_H */
