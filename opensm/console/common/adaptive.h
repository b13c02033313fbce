/* What status and plan both say of adaptive routing. */
#pragma once

#include <jansson.h>

#include "routing/adaptive.h"

/* NULL unless it was asked for. */
static inline json_t *describe_adaptive(const struct routes *routes)
{
	if (routes->why_static)
		return json_pack("{ss ss+}", "groups", "none", "reason", "routes are static, as ",
				 routes->why_static);
	if (!routes->groups)
		return NULL;
	return json_pack(
		"{ss ss}", "groups", routes->groups->by_port ? "parallel" : "tree", "reason",
		routes->groups->by_port ? "switches choose among parallel cables" :
					  "switches choose among all shortest up/down routes");
}
