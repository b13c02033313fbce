/* What an MGID says about its group. */
#include <arpa/inet.h>

#include "mcast/private.h"

enum { IPOIB_GROUP_PART = 6 }; /* what follows the mark, scope, signature and P_Key */

static const uint8_t broadcast_part[] = { 0, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff };
static const uint8_t solicited_part[] = { 0, 0, 0, 0, 0, 1, 0xff };

bool mgid_is_ipoib(const uint8_t *mgid)
{
	unsigned signature = wire_get(mgid, MGID_SIGNATURE);

	return signature == SIGNATURE_IPV4 || signature == SIGNATURE_IPV6;
}

bool mgid_is_solicited_node(const uint8_t *mgid)
{
	return wire_get(mgid, MGID_SIGNATURE) == SIGNATURE_IPV6 &&
	       !memcmp(mgid + IPOIB_GROUP_PART, solicited_part, sizeof(solicited_part));
}

bool mgid_is_broadcast(const uint8_t *mgid)
{
	return wire_get(mgid, MGID_SIGNATURE) == SIGNATURE_IPV4 &&
	       !memcmp(mgid + IPOIB_GROUP_PART, broadcast_part, sizeof(broadcast_part));
}

struct group *groups_broadcast(const struct groups *groups, const uint8_t *mgid)
{
	uint8_t broadcast[GID_SIZE];

	if (!mgid_is_ipoib(mgid))
		return NULL;
	memcpy(broadcast, mgid, IPOIB_GROUP_PART);
	memcpy(broadcast + IPOIB_GROUP_PART, broadcast_part, sizeof(broadcast_part));
	wire_set(broadcast, MGID_SIGNATURE, SIGNATURE_IPV4);
	return groups_find(groups, broadcast);
}

void groups_choose_mgid(struct groups *groups, unsigned scope, uint8_t *mgid)
{
	wire_set(mgid, MGID_MARK, MGID_MULTICAST);
	wire_set(mgid, MGID_FLAGS, MGID_TRANSIENT);
	wire_set(mgid, MGID_SCOPE, scope);
	wire_set(mgid, MGID_SIGNATURE, SIGNATURE_SA);
	wire_set(mgid, MGID_SA_PREFIX, groups->sm->policy->subnet_prefix);
	do
		wire_set(mgid, MGID_SA_SERIAL, ++groups->mgid_serial);
	while (groups_find(groups, mgid));
}

struct label gid_label(const uint8_t *gid)
{
	struct label label;

	inet_ntop(AF_INET6, gid, label.text, sizeof(label.text));
	return label;
}
