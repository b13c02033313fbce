#include "sweep/vendor_reads.h"

#include "apply/adaptive.h"
#include "ib/nvidia.h"

/* Once so many devices of one model were silent, and none has answered, no more are asked. */
enum { SILENCES_PER_MODEL = 8 };

struct model {
	unsigned silences;
	bool answers; /* with data: an error may come from some manager on that port */
};

struct readings *readings_new(void)
{
	struct readings *readings = g_new0(struct readings, 1);

	readings->by_port = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	readings->models = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	return readings;
}

void readings_free(struct readings *readings)
{
	g_hash_table_unref(readings->by_port);
	g_hash_table_unref(readings->models);
	g_free(readings);
}

void readings_add(struct readings *readings, struct port *port)
{
	g_hash_table_insert(readings->by_port, port, g_new0(struct reading, 1));
}

bool vendor_reads_apply(const struct node *node)
{
	unsigned device = wire_get(node->info, NI_DEVICE_ID);

	if (wire_get(node->info, NI_VENDOR_ID) != VENDOR_NVIDIA)
		return false;
	if (node->sw)
		return device >= DEVICE_SWITCHX;
	return node->type == NODE_CA && device >= DEVICE_CONNECTX4 && device < DEVICE_SWITCHX;
}

static struct reading *reading_of(const struct pass *pass, const struct port *port)
{
	return g_hash_table_lookup(((struct readings *)pass->arg)->by_port, port);
}

static struct model *model_of(const struct pass *pass, const struct node *node)
{
	GHashTable *models = ((struct readings *)pass->arg)->models;
	void *device = GUINT_TO_POINTER(wire_get(node->info, NI_DEVICE_ID));

	if (!g_hash_table_contains(models, device))
		g_hash_table_insert(models, device, g_new0(struct model, 1));
	return g_hash_table_lookup(models, device);
}

static void ask(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
		pass_reply_fn *then)
{
	reading_of(pass, port)->unanswered++;
	pass_get(pass, port, attribute, modifier, then);
}

/* Silence says something of an attribute only if the device answers another. */
static void got_node_info(struct pass *pass, struct port *port, const struct smp_request *request,
			  const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK)
		model_of(pass, port->node)->silences++;
	else
		reading_of(pass, port)->unreachable = true;
}

/* Whether there is an answer, be it an error. If its model answers, silence is tried twice. */
static bool answered(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	struct model *model = model_of(pass, port->node);
	struct smp_request again = { .method = METHOD_GET,
				     .attribute = request->attribute,
				     .modifier = request->modifier,
				     .tag = 1 };

	if (reply->outcome == MAD_OK || reply->outcome == MAD_REFUSED) {
		model->answers |= reply->outcome == MAD_OK;
		reading_of(pass, port)->unanswered--;
		return true;
	}
	if (model->answers && !request->tag)
		pass_send(pass, port, &again, (pass_reply_fn *)request->then);
	else
		pass_get(pass, port, ATTR_NODE_INFO, 0, got_node_info);
	return false;
}

static void got_ar_info(struct pass *pass, struct port *port, const struct smp_request *request,
			const struct smp_reply *reply)
{
	if (answered(pass, port, request, reply))
		adaptive_note(pass->sm, port->node, reply->outcome == MAD_OK ? reply->data : NULL);
}

static void got_capabilities(struct pass *pass, struct port *port,
			     const struct smp_request *request, const struct smp_reply *reply)
{
	if (!answered(pass, port, request, reply))
		return;

	uint32_t mask = reply->outcome == MAD_OK ? wire_get(reply->data, GI_CAPABILITIES) : 0;

	port->end->reorders = !port->node->sw && mask & GI_OUT_OF_ORDER;
	port->end->reorders_known = true;
	if (((struct readings *)pass->arg)->capabilities_only)
		return;
	if (port->node->sw && mask & GI_ADAPTIVE_ROUTING)
		ask(pass, port, ATTR_AR_INFO, 0, got_ar_info);
	else if (port->node->sw)
		adaptive_note(pass->sm, port->node, NULL);
	else
		reading_of(pass, port)->has_vports = mask & GI_VIRTUALIZATION;
}

void vendor_read(struct pass *pass, struct node *node)
{
	const struct model *model = model_of(pass, node);

	for_each_port (port, node) {
		struct reading *reading = reading_of(pass, port);

		if (!reading)
			continue;
		if (!node->sw && port_can2(port, CAP2_VIRTUALIZATION) &&
		    !((struct readings *)pass->arg)->capabilities_only)
			reading->has_vports = true;
		else if (model->answers || model->silences < SILENCES_PER_MODEL)
			ask(pass, port, ATTR_GENERAL_INFO, GENERAL_INFO_CAPABILITIES,
			    got_capabilities);
		else
			reading->unanswered++;
	}
}
