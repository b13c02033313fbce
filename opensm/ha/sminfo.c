/* The wire form of struct sm_info. */
#include "ha/sminfo.h"

#include <string.h>

enum {
	EXT_MAGIC = WIRE_BYTES(24, 5),
	EXT_VERSION = WIRE_BYTES(29, 1),
	EXT_USE = WIRE_BYTES(30, 1),
	EXT_FLAGS = WIRE_BYTES(31, 1),
	EXT_INSTANCE = WIRE_BYTES(32, 4),
	EXT_LID = WIRE_BYTES(36, 2),
	EXT_TICKET = WIRE_BYTES(40, 8),
	EXT_STREAM = WIRE_BYTES(48, 8),
	EXT_REVISION = WIRE_BYTES(56, 8),
};

#define MAGIC 0x6962736d64ULL /* "ibsmd" */
enum { VERSION = 1 };

void sm_info_write(const struct sm_info *info, enum sm_info_use use, uint8_t *data)
{
	memset(data, 0, SMP_DATA_SIZE);
	wire_set(data, SMI_GUID, info->guid);
	wire_set(data, SMI_KEY, info->key);
	wire_set(data, SMI_ACTIVITY, info->activity);
	wire_set(data, SMI_PRIORITY, info->priority);
	wire_set(data, SMI_STATE, info->state);
	if (!info->is_ibsmd)
		return;
	wire_set(data, EXT_MAGIC, MAGIC);
	wire_set(data, EXT_VERSION, VERSION);
	wire_set(data, EXT_USE, use);
	wire_set(data, EXT_FLAGS, info->flags);
	wire_set(data, EXT_INSTANCE, info->instance);
	wire_set(data, EXT_LID, info->lid);
	wire_set(data, EXT_TICKET, info->ticket);
	wire_set(data, EXT_STREAM, info->stream);
	wire_set(data, EXT_REVISION, info->revision);
}

struct sm_info sm_info_read(const uint8_t *data, enum sm_info_use use)
{
	unsigned state = wire_get(data, SMI_STATE);
	struct sm_info info = {
		.guid = wire_get(data, SMI_GUID),
		.key = wire_get(data, SMI_KEY),
		.activity = wire_get(data, SMI_ACTIVITY),
		.priority = wire_get(data, SMI_PRIORITY),
		.state = state <= SM_MASTER ? state : SM_NOT_ACTIVE,
		.is_ibsmd = wire_get(data, EXT_MAGIC) == MAGIC &&
			    wire_get(data, EXT_VERSION) == VERSION &&
			    wire_get(data, EXT_USE) == use,
	};

	if (info.is_ibsmd) {
		info.flags = wire_get(data, EXT_FLAGS);
		info.instance = wire_get(data, EXT_INSTANCE);
		info.lid = wire_get(data, EXT_LID);
		info.ticket = wire_get(data, EXT_TICKET);
		info.stream = wire_get(data, EXT_STREAM);
		info.revision = wire_get(data, EXT_REVISION);
	}
	return info;
}
