#include "model/vport.h"

#include <stdio.h>

struct vport *port_vport(const struct fabric *fabric, const struct port *port, unsigned index)
{
	return as_vport(fabric_guest_at(fabric, port->end->own.guid, ENDPOINT_VIRTUAL, index));
}

struct vport *port_vport_after(const struct fabric *fabric, const struct port *port, unsigned index)
{
	if (!port || !port->end)
		return NULL;

	struct endpoint like = { .port_guid = port->end->own.guid,
				 .kind = ENDPOINT_VIRTUAL,
				 .index = index };
	struct endpoint *next = fabric_next_guest(fabric, &like);

	return next && next->port == port ? as_vport(next) : NULL;
}

struct vport *fabric_vport(const struct fabric *fabric, uint64_t guid)
{
	return as_vport(fabric_guest(fabric, guid));
}

struct vport *fabric_add_vport(struct fabric *fabric, uint64_t port_guid, unsigned index)
{
	struct vport *vport = as_vport(fabric_guest_at(fabric, port_guid, ENDPOINT_VIRTUAL, index));

	if (vport)
		return vport;
	vport = g_new0(struct vport, 1);
	vport->endpoint = (struct endpoint){ .port_guid = port_guid,
					     .port = fabric_port(fabric, port_guid),
					     .index = index,
					     .kind = ENDPOINT_VIRTUAL };
	wire_set(vport->info, VPI_STATE, PORT_DOWN);
	g_tree_insert(fabric->guests, vport, vport);
	return vport;
}

void vport_set_guid(struct fabric *fabric, struct vport *vport, uint64_t guid)
{
	struct vport *holder = fabric_vport(fabric, guid);

	if (holder == vport)
		return;
	if (holder)
		vport_set_guid(fabric, holder, 0);
	else if (fabric_guest(fabric, guid))
		guid = 0;
	g_hash_table_remove(fabric->by_guest_guid, vport);
	vport->endpoint.guid = guid;
	vport->endpoint.in_service = false;
	if (guid)
		g_hash_table_add(fabric->by_guest_guid, vport);
}

void vport_share_lid(struct fabric *fabric, struct vport *vport, uint16_t lid)
{
	fabric_set_lid(fabric, &vport->endpoint, 0, 0);
	vport->endpoint.lid = lid;
	vport->endpoint.shares_lid = true;
}

bool vport_has_its_lid(const struct vport *vport)
{
	const struct endpoint *endpoint = &vport->endpoint;

	return endpoint->lid &&
	       (endpoint->shares_lid || wire_get(vport->info, VPI_LID) == endpoint->lid);
}

unsigned vport_pkey_capacity(const struct vport *vport)
{
	unsigned capacity = wire_get(vport->node_info, VNI_PARTITION_CAP);

	return capacity <= VPORT_PKEY_BLOCKS_MAX * PKEY_BLOCK_SIZE ? capacity : 0;
}

static unsigned block_count(const struct vport *vport)
{
	return (vport_pkey_capacity(vport) + PKEY_BLOCK_SIZE - 1) / PKEY_BLOCK_SIZE;
}

bool vport_pkeys_known(const struct vport *vport)
{
	return vport->pkey_blocks_known &&
	       (unsigned)__builtin_popcount(vport->pkey_blocks_known) == block_count(vport);
}

const uint8_t *vport_pkey_block(const struct vport *vport, unsigned block)
{
	return block < block_count(vport) && vport->pkey_blocks_known >> block & 1 ?
		       vport->pkey_blocks[block] :
		       NULL;
}

void vport_store_pkeys(struct vport *vport, unsigned block, const uint8_t *data)
{
	if (block >= block_count(vport))
		return;
	vport->pkey_blocks = vport->pkey_blocks ?: g_malloc_n(block_count(vport), SMP_DATA_SIZE);
	memcpy(vport->pkey_blocks[block], data, SMP_DATA_SIZE);
	vport->pkey_blocks_known |= 1U << block;
	if (!vport_pkeys_known(vport))
		return;
	vport->pkeys = vport->pkeys ?: g_new0(struct pkey_table, 1);
	for (unsigned i = 0; i < block_count(vport); i++)
		pkey_table_store(&vport->pkeys, vport_pkey_capacity(vport), i,
				 vport->pkey_blocks[i]);
}

void vport_forget(struct vport *vport)
{
	g_clear_pointer(&vport->pkeys, g_free);
	g_clear_pointer(&vport->pkey_blocks, g_free);
	memset(vport->node_info, 0, VNODE_INFO_SIZE);
	vport->pkey_blocks_known = vport->failures = 0;
	vport->described = false;
}

bool port_takes_vport_sets(const struct port *port)
{
	return port->end && port->end->virtualization.proven &&
	       !port->end->virtualization.objection && port_carries_traffic(port);
}

const char *vport_refusal_reason(enum vport_refusal refusal)
{
	static const char *const reasons[] = {
		[VPORT_ADMITTED] = "",
		[VPORT_LEFT_ALONE] = "its adapter is left alone",
		[VPORT_NO_GUID] = "it has no GUID; give it one on its hypervisor",
		[VPORT_PHYSICAL_GUID] =
			"its GUID is a physical port's; give it one of its own on its hypervisor",
		[VPORT_GUID_IN_USE] =
			"another guest is running with its GUID; it comes up once that one is down",
		[VPORT_WRONG_HOST] =
			"virtual_guid_hosts does not allow its GUID there; change the GUID or that list",
		[VPORT_OTHER_TENANT] =
			"its host belongs to one tenant and its GUID to another; if that is meant, allow it in virtual_guid_hosts",
	};

	return reasons[refusal];
}

const char *objection_reason(enum objection objection)
{
	static const char *const reasons[] = {
		[OBJECTION_NONE] = "",
		[OBJECTION_LAYOUT] =
			"VPortInfo of index 0 does not show the port's own GUID and state",
		[OBJECTION_STATES] = "VPortState does not agree with VPortInfo",
		[OBJECTION_INDEX] = "VPortInfo does not take its index in the modifier's high half",
		[OBJECTION_PKEYS] = "VPortPKeyTable does not take its index and block as expected",
		[OBJECTION_STRAY_SET] = "a Set of VPortPKeyTable changed the physical port's table",
		[OBJECTION_NO_SWITCHING] = "it does not let them be turned on or off",
	};

	return reasons[objection];
}

struct label endpoint_label(const struct endpoint *endpoint)
{
	struct label label;

	if (endpoint->port)
		label = port_label(endpoint->port);
	else
		snprintf(label.text, sizeof(label.text), "0x%016" PRIx64, endpoint->port_guid);
	if (as_vport(endpoint)) {
		size_t used = strlen(label.text);

		snprintf(label.text + used, sizeof(label.text) - used, " virtual port %u",
			 endpoint->index);
	}
	return label;
}
