/* sa_enhanced_trust_model: a requester without the SA key gets only what it needs to connect. */
#include "sa/private.h"

static bool names_both_ends(const struct pattern *pattern)
{
	return (pattern_has(pattern, PR_SGID_BIT) || pattern_has(pattern, PR_SLID_BIT)) &&
	       (pattern_has(pattern, PR_DGID_BIT) || pattern_has(pattern, PR_DLID_BIT));
}

static bool is_for_another(const struct request *request, unsigned bit, size_t gid_offset)
{
	uint64_t guid = wire_get(request->pattern.wanted + gid_offset, GID_GUID);

	return pattern_has(&request->pattern, bit) &&
	       sa_base_of(request->sa, guid) != request->requester;
}

static bool untrusted_may(const struct request *request, bool changes)
{
	const struct trust_model *model = &request->sm->config->trust_model;
	const struct record_type *type = request->type;

	if (type == &path_records)
		return request->method == METHOD_GET || names_both_ends(&request->pattern);
	if (type == &class_port_info || type == &inform_info)
		return true;
	if (type == &guid_info_records)
		return changes && model->allows_aliases;
	if (type != &mcmember_records && type != &service_records)
		return false;
	if (!changes)
		return request->method == METHOD_GET;
	return model->allows_proxies ||
	       !(type == &service_records ?
			 is_for_another(request, SR_GID_BIT, SR_GID) :
			 is_for_another(request, MCM_PORT_GID_BIT, MCM_PORT_GID));
}

enum sa_status check_trust_model(const struct request *request)
{
	const struct trust_model *model = &request->sm->config->trust_model;
	bool changes = request->method == METHOD_SET || request->method == METHOD_DELETE;

	if (!model->enabled)
		return SA_OK;
	if (request->trusted || untrusted_may(request, changes))
		return SA_OK;
	return refuse(request, SA_DENIED, request->type->name,
		      "needs the SA key for this request, because of sa_enhanced_trust_model");
}
