// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * Builds a two-level tree, and offers these files in debugfs under vib/, beside that of
 * functions.c:
 *
 *   control  "pull NODE PORT", "plug NODE PORT", "remove HOST", "add HOST", "mark TEXT"
 *   state    one line of JSON for each node
 *   trace    every MAD, event and drop
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "vib.h"

#define LEAVES 2
#define SPINES 2
#define FIRST_UPLINK 33
#define TRACE_BYTES (16 << 20)

static uint hosts = 6;
uint train_ms = 300, pkey_events, mad_loss_percent;
module_param(hosts, uint, 0444);
module_param(train_ms, uint, 0644);
module_param(mad_loss_percent, uint, 0644);
module_param(pkey_events, uint, 0644);
MODULE_PARM_DESC(pkey_events, "0: any changed bit is an event; 1: only a changed key is; "
			      "2: as 1, and an empty slot always reads 0");

DEFINE_SPINLOCK(fabric_lock);
struct vnode *nodes;
int node_count;

#define AS_STRING(name) #name,
const char *const tally_names[] = { TALLIES(AS_STRING) };

DEFINE_MUTEX(control_lock);
static struct device *parent;
static struct dentry *folder;
static struct debugfs_blob_wrapper trace;

void note(const struct vnode *node, const char *format, ...)
{
	char *at = trace.data + trace.size;
	u64 us = ktime_get_ns() / 1000;
	va_list args;

	if (trace.size > TRACE_BYTES - 256)
		return;
	at += sprintf(at, "%llu.%06llu %s ", us / 1000000, us % 1000000, node ? node->name : "--");
	va_start(args, format);
	at += vscnprintf(at, 200, format, args);
	va_end(args);
	*at++ = '\n';
	trace.size = at - (char *)trace.data;
}

static int state_show(struct seq_file *out, void *unused)
{
	guard(spinlock_irqsave)(&fabric_lock);
	for_each_vnode (node) {
		struct port *end = end_port(node);
		const char *comma = "";

		seq_printf(out,
			   "{\"name\":\"%s\",\"guid\":\"0x%016llx\",\"lid\":%u,\"sm_lid\":%u,"
			   "\"sa_lid\":%u,\"is_sm\":%u,\"ports\":{",
			   node->name, node->guid, node_lid(node), get16(end->info + PI_SM_LID),
			   node->sa_lid, !!(get32(end->info + PI_CAPS) & IB_PORT_SM));
		for (struct port *port = end; port <= node->ports + node->last_port; port++) {
			if (!port->peer && port->number)
				continue;
			seq_printf(out, "%s\"%u\":%u", comma, port->number, port_state(port));
			comma = ",";
		}
		seq_puts(out, "},\"tallies\":{");
		for (int i = 0; i < TALLY_COUNT; i++)
			seq_printf(out, "%s\"%s\":%u", i ? "," : "", tally_names[i],
				   node->tally[i]);
		seq_puts(out, "}}\n");
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(state);

static int set_cable(struct vnode *node, uint number, bool pulled)
{
	struct port *port;

	if (number > node->last_port || !node->ports[number].peer)
		return -EINVAL;
	port = &node->ports[number];
	guard(spinlock_irqsave)(&fabric_lock);
	port->pulled = port->peer->pulled = pulled;
	link_update(port);
	return 0;
}

/* A reset, as by a driver's reload: the link drops and the adapter forgets all it was told. */
static int set_power(struct vnode *node, bool on)
{
	int error = 0;

	if (node->is_switch || node->off != on)
		return -EINVAL;
	if (on) {
		scoped_guard (spinlock_irqsave, &fabric_lock)
			node_power_on(node);
		error = adapter_add(node, parent);
	} else {
		functions_remove(node);
		adapter_remove(node);
	}
	guard(spinlock_irqsave)(&fabric_lock);
	node->off = !on || error;
	link_update(end_port(node));
	return error;
}

static int obey(const char *verb, const char *name, const char *port)
{
	uint number;

	if (!strcmp(verb, "mark"))
		return 0;
	if (kstrtouint(port, 10, &number))
		return -EINVAL;
	for_each_vnode (node) {
		if (strcmp(node->name, name) != 0)
			continue;
		if (!strcmp(verb, "pull") || !strcmp(verb, "plug"))
			return set_cable(node, number, !strcmp(verb, "pull"));
		if (!strcmp(verb, "add") || !strcmp(verb, "remove"))
			return set_power(node, !strcmp(verb, "add"));
	}
	return -EINVAL;
}

static ssize_t control_write(struct file *file, const char __user *text, size_t size, loff_t *at)
{
	char line[128] = "", verb[16], name[16], port[16] = "1";

	if (size >= sizeof(line) || copy_from_user(line, text, size) ||
	    sscanf(line, "%15s %15s %15s", verb, name, port) < 2)
		return -EINVAL;
	guard(mutex)(&control_lock);
	scoped_guard (spinlock_irqsave, &fabric_lock)
		note(NULL, "%s", strim(line));
	return obey(verb, name, port) ?: size;
}

static const struct file_operations control_fops = { .owner = THIS_MODULE, .write = control_write };

static int node_init(struct vnode *node, const char *kind, int number, u64 guid, bool is_switch)
{
	snprintf(node->name, sizeof(node->name), "%s%d", kind, number);
	node->guid = guid + 0x10 * number;
	node->is_switch = is_switch;
	node->off = !is_switch;
	node->last_port = is_switch ? SWITCH_PORTS : 1;
	INIT_LIST_HEAD(&node->qps);
	node->ports = vzalloc((node->last_port + 1) * sizeof(*node->ports));
	if (is_switch) {
		node->lft = vmalloc(LFT_SIZE);
		node->ar_lft = vzalloc(4 * LFT_SIZE);
		node->mft = vzalloc(MFT_SIZE * sizeof(*node->mft));
	}
	if (!node->ports || (is_switch && (!node->lft || !node->ar_lft || !node->mft)))
		return -ENOMEM;
	for (int i = 0; i <= node->last_port; i++) {
		node->ports[i].node = node;
		node->ports[i].number = i;
	}
	if (!strcmp(kind, "spine"))
		node->switch_info[SI_FLAGS] = SI_ENHANCED;
	node_power_on(node);
	return 0;
}

static void cable(struct port *a, struct port *b)
{
	a->peer = b;
	b->peer = a;
	guard(spinlock_irqsave)(&fabric_lock);
	link_update(a);
}

/* Odd hosts are on leaf1 and even ones on leaf2; leaf ports 33 and 34 lead to the spines. */
static int build(void)
{
	struct vnode *leaves = nodes + hosts, *spines = leaves + LEAVES;
	int error = 0;

	for (int i = 0; i < hosts; i++)
		error |= node_init(&nodes[i], "h", i + 1, 0x0002c90300a00000, false);
	for (int i = 0; i < LEAVES; i++)
		error |= node_init(&leaves[i], "leaf", i + 1, 0x0002c90300b00000, true);
	for (int i = 0; i < SPINES; i++)
		error |= node_init(&spines[i], "spine", i + 1, 0x0002c90300c00000, true);
	if (error)
		return error;
	node_count = hosts + LEAVES + SPINES;
	for (int i = 0; i < LEAVES * SPINES; i++)
		cable(&leaves[i / SPINES].ports[FIRST_UPLINK + i % SPINES],
		      &spines[i % SPINES].ports[1 + i / SPINES]);
	for (int i = 0; i < hosts && !error; i++) {
		cable(&nodes[i].ports[1], &leaves[i % LEAVES].ports[1 + i / LEAVES]);
		error = set_power(&nodes[i], true);
	}
	return error;
}

static void vib_exit(void)
{
	debugfs_remove_recursive(folder);
	for_each_vnode (node)
		set_power(node, false);
	wire_stop();
	for (int i = 0; nodes && i < hosts + LEAVES + SPINES; i++) {
		vfree(nodes[i].ports);
		vfree(nodes[i].lft);
		vfree(nodes[i].ar_lft);
		vfree(nodes[i].mft);
	}
	vfree(nodes);
	vfree(trace.data);
	root_device_unregister(parent);
}

static int __init vib_init(void)
{
	int error;

	if (!hosts || hosts > LEAVES * (FIRST_UPLINK - 1))
		return -EINVAL;
	parent = root_device_register("vib");
	if (IS_ERR(parent))
		return PTR_ERR(parent);
	nodes = vzalloc((hosts + LEAVES + SPINES) * sizeof(*nodes));
	trace.data = vmalloc(TRACE_BYTES);
	error = nodes && trace.data ? wire_start() ?: build() : -ENOMEM;
	if (error) {
		vib_exit();
		return error;
	}
	folder = debugfs_create_dir("vib", NULL);
	debugfs_create_file("control", 0200, folder, NULL, &control_fops);
	debugfs_create_file("state", 0444, folder, NULL, &state_fops);
	functions_offer(folder);
	debugfs_create_blob("trace", 0444, folder, &trace);
	return 0;
}

module_init(vib_init);
module_exit(vib_exit);
MODULE_DESCRIPTION("A virtual InfiniBand fabric for testing subnet managers");
MODULE_LICENSE("Dual MIT/GPL");
