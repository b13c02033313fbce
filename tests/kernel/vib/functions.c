// SPDX-License-Identifier: MIT OR GPL-2.0
/*
 * The life of virtual functions, and which of them a packet is for. The file vib/functions in
 * debugfs has a line of JSON for each, and takes the hypervisor's orders:
 *
 *   add NAME HOST INDEX NEEDS_LID NEEDS_GRH
 *   remove NAME
 */
#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "agent.h"
#include "functions.h"

#define FIRST_GUID 0x0200000000001000

struct function functions[FUNCTIONS];

/* Its link policy is "follow". Of what it shows of the physical port, only the address is an event.
 */
static void follow(struct function *function)
{
	struct vnode *adapter = function->node.adapter;
	struct port *port = end_port(&function->node), *physical = end_port(adapter);
	u16 lid = function->needs_lid ? function->own_lid : node_lid(adapter);
	bool new_lid = lid != get16(port->info + PI_LID);
	bool new_prefix = get64(port->info + PI_PREFIX) != get64(physical->info + PI_PREFIX);
	bool up = adapter->virtualization.enabled && port_state(physical) != IB_PORT_DOWN;

	put16(port->info + PI_LID, lid);
	memcpy(port->info + PI_PREFIX, physical->info + PI_PREFIX, 8);
	memcpy(port->info + PI_SM_LID, physical->info + PI_SM_LID, 2);
	port->info[PI_MTU_SMSL] = physical->info[PI_MTU_SMSL];
	port->info[PI_PHYS_DOWN] = physical->info[PI_PHYS_DOWN];
	port->info[PI_REREG_TIMEOUT] = physical->info[PI_REREG_TIMEOUT];
	if (new_lid)
		adapter_event(&function->node, IB_EVENT_LID_CHANGE);
	if (new_prefix)
		adapter_event(&function->node, IB_EVENT_GID_CHANGE);
	if (up == (port_state(port) == IB_PORT_DOWN)) {
		link_set_state(port, up ? IB_PORT_INIT : IB_PORT_DOWN);
		vport_state_changed(adapter);
	}
}

void functions_follow(struct vnode *adapter)
{
	for_each_function (function, adapter)
		follow(function);
}

/* Packets */

/* NULL if the packet is the physical function's, or nobody's. */
static struct vnode *addressee(struct vnode *adapter, const struct packet *packet)
{
	if (packet->is_smp)
		return NULL;
	for_each_function (function, adapter) {
		struct vnode *node = &function->node;

		if (packet->dlid == node_lid(node) &&
		    (function->needs_lid ||
		     (packet->has_grh && get64(packet->grh.dgid.raw + 8) == node->guid)))
			return node;
	}
	return NULL;
}

bool functions_own_lid(struct vnode *adapter, u16 lid)
{
	for_each_function (function, adapter)
		if (function->needs_lid && lid == function->own_lid)
			return true;
	return false;
}

static bool is_active(struct vnode *node)
{
	return port_state(end_port(node)) == IB_PORT_ACTIVE;
}

void functions_receive(struct vnode *adapter, const struct packet *packet)
{
	struct vnode *node = addressee(adapter, packet);

	if (!packet->is_smp && packet->dlid >= FIRST_MLID)
		for_each_function (function, adapter)
			if (is_active(&function->node))
				adapter_receive(&function->node, packet);
	if (!node)
		adapter_receive(adapter, packet);
	else if (!is_active(node))
		packet_drop(node, packet, T_drop_link);
	else if (node->needs_grh && !packet->has_grh)
		packet_drop(node, packet, T_drop_address);
	else
		adapter_receive(node, packet);
}

/* The hypervisor */

static void function_remove(struct function *function)
{
	struct vnode *adapter = function->node.adapter;

	adapter_remove(&function->node);
	flush_workqueue(wire_worker); /* its last packets name it as their source */
	guard(spinlock_irqsave)(&fabric_lock);
	function->node.adapter = NULL;
	vport_state_changed(adapter);
}

void functions_remove(struct vnode *adapter)
{
	for_each_function (function, adapter)
		function_remove(function);
}

/* Its GUID follows from the number in its name, so that it keeps it on another host. */
static int function_add(struct function *function, const char *name, struct vnode *adapter)
{
	struct vnode *node = &function->node;
	uint number;
	int error;

	if (kstrtouint(name + 1, 10, &number))
		return -EINVAL;
	strscpy(node->name, name);
	node->guid = FIRST_GUID + number;
	node->last_port = 1;
	node->ports = function->ports;
	node->is_function = true;
	for (int i = 0; i <= node->last_port; i++) {
		node->ports[i].node = node;
		node->ports[i].number = i;
	}
	INIT_LIST_HEAD(&node->qps);
	node_power_on(node);
	put16(end_port(node)->info + PI_LID, 0);
	error = adapter_add(node, adapter->device->dev.parent);
	if (error)
		return error;
	guard(spinlock_irqsave)(&fabric_lock);
	node->adapter = adapter;
	follow(function);
	return 0;
}

static int obey(const char *line)
{
	char name[12], host[12], digits[12], needs_lid, needs_grh;
	uint index;

	if (sscanf(line, "remove %11s", name) == 1)
		for (struct function *at = functions; at < functions + FUNCTIONS; at++)
			if (at->node.adapter && !strcmp(at->node.name, name)) {
				function_remove(at);
				return 0;
			}
	if (sscanf(line, "add %11s %11s %11s %c %c", name, host, digits, &needs_lid, &needs_grh) !=
		    5 ||
	    kstrtouint(digits, 10, &index) || !index || index > VPORT_CAPACITY)
		return -EINVAL;
	for_each_vnode (adapter)
		if (adapter->device && !strcmp(adapter->name, host))
			for_each_function (unused, NULL) {
				memset(unused, 0, sizeof(*unused));
				unused->index = index;
				unused->needs_lid = needs_lid == '1';
				unused->node.needs_grh = needs_grh == '1';
				return function_add(unused, name, adapter);
			}
	return -EINVAL;
}

static ssize_t functions_write(struct file *file, const char __user *text, size_t size, loff_t *at)
{
	char line[64] = "";

	if (size >= sizeof(line) || copy_from_user(line, text, size))
		return -EINVAL;
	guard(mutex)(&control_lock);
	scoped_guard (spinlock_irqsave, &fabric_lock)
		note(NULL, "%s", strim(line));
	return obey(line) ?: size;
}

static int functions_show(struct seq_file *out, void *unused)
{
	guard(spinlock_irqsave)(&fabric_lock);
	for_each_vnode (adapter)
		for_each_function (function, adapter) {
			struct vnode *node = &function->node;

			seq_printf(out, "{\"name\":\"%s\",\"lid\":%u,\"sa_lid\":%u,\"state\":%u}\n",
				   node->name, node_lid(node), node->sa_lid,
				   port_state(end_port(node)));
		}
	return 0;
}
DEFINE_SHOW_STORE_ATTRIBUTE(functions);

void functions_offer(struct dentry *folder)
{
	debugfs_create_file("functions", 0600, folder, NULL, &functions_fops);
}
