/*
 * Preloaded in front of ibsim's libumad2sim, to supply what the kernel and real adapters do:
 *
 * - Long SA messages. ibsim delivers only 224 bytes of a MAD; here the whole message travels
 *   through a file in $MADTAP_DIR, and arrives with ENOSPC first if the buffer is too small.
 * - A timeout for a client's latest SA request, which ibsim would leave waiting for ever.
 * - Silence for a client's MAD of a class that nobody serves, such as ibping's. libumad2sim crashes
 *   the process that it is delivered to.
 * - The ClientReregister capability on every port.
 * - NDR only on ports that run it. In ibsim 0.12 all claim it, so HDR links would look degraded.
 *
 * In a manager it also counts the SMPs sent, in the file $MADTAP_STATS.
 */
#include <dlfcn.h>
#include <endian.h>
#include <errno.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
	MAD_SIZE = 256,
	DELIVERED = 224,
	SIM_DESCRIPTORS = 8,
	TICKET_MAGIC = 0x7ab1e5,
	POLL_MS = 100
};

/* Bytes and bits of PortInfo */
enum { CAPABILITY_BYTE = 20, CAN_REREGISTER = 0x02, STATE_BYTE = 32, STATE_DOWN = 1 };
enum { REREGISTER_BYTE = 51, REREGISTER = 0x80 };
enum { EXTENDED_SPEED_BYTE = 62, RUNS_NDR = 0x80, SUPPORTS_NDR = 0x08 };

/* tests/system/lab/manager.py reads these in this order. */
enum counter {
	GETS,
	SETS,
	LFT_SETS,
	MFT_SETS,
	REREGISTERS,
	LINK_RESETS,
	LAST_SET_NS,
	LAST_SMP_NS,
	PAUSE_NS, /* the longest between two SMPs, up to the first forwarding table */
	COUNTERS,
};

/* Stands in a first packet's RMPP header, and names the file with the whole message. */
struct ticket {
	uint32_t magic, number;
};

struct packet {
	_Alignas(uint64_t) uint8_t bytes[sizeof(ib_user_mad_t) + MAD_SIZE];
};

static typeof(umad_send) *next_send;
static typeof(umad_recv) *next_recv;
static typeof(umad_poll) *next_poll;
static _Atomic uint64_t *counters; /* NULL in a client */
static bool is_manager;

static struct held {
	ib_user_mad_t *umad;
	int length;
} held[SIM_DESCRIPTORS];

static struct {
	struct packet packet;
	int agent;
	_Atomic uint64_t deadline_ns;
} asked;

__attribute__((constructor)) static void start(void)
{
	const char *path = getenv("MADTAP_STATS");
	FILE *file = path ? fopen(path, "r+") : NULL;

	next_send = dlsym(RTLD_NEXT, "umad_send");
	next_recv = dlsym(RTLD_NEXT, "umad_recv");
	next_poll = dlsym(RTLD_NEXT, "umad_poll");
	if (!file)
		return;
	counters = mmap(NULL, COUNTERS * sizeof(*counters), PROT_READ | PROT_WRITE, MAP_SHARED,
			fileno(file), 0);
	fclose(file);
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static int fail(int error)
{
	errno = error;
	return -error;
}

static bool is_smp(const struct umad_hdr *header)
{
	return header->mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED ||
	       header->mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE;
}

static void count_smp(const struct umad_smp *smp)
{
	unsigned attribute = be16toh(smp->attr_id);
	uint64_t now = now_ns(), before = atomic_exchange(&counters[LAST_SMP_NS], now);

	if (before && !counters[LFT_SETS] && now > before + counters[PAUSE_NS])
		counters[PAUSE_NS] = now - before;
	if (smp->method == UMAD_METHOD_GET)
		counters[GETS]++;
	if (smp->method != UMAD_METHOD_SET)
		return;
	counters[SETS]++;
	counters[LFT_SETS] += attribute == UMAD_SM_ATTR_LINEAR_FT;
	counters[MFT_SETS] += attribute == UMAD_SM_ATTR_MCAST_FT;
	if (attribute == UMAD_SM_ATTR_PORT_INFO) {
		counters[REREGISTERS] += !!(smp->data[REREGISTER_BYTE] & REREGISTER);
		counters[LINK_RESETS] += (smp->data[STATE_BYTE] & 0xf) == STATE_DOWN;
	}
	counters[LAST_SET_NS] = now;
}

static void *ticket_place(void *umad)
{
	return &((struct umad_sa_packet *)umad_get_mad(umad))->rmpp_hdr.seg_num;
}

static FILE *open_message(struct ticket ticket, const char *mode)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/rmpp-%08x", getenv("MADTAP_DIR") ?: ".", ticket.number);

	FILE *file = fopen(path, mode);

	if (file && *mode == 'r')
		unlink(path);
	return file;
}

static bool needs_file(const uint8_t *mad, int length)
{
	static const uint8_t zeros[MAD_SIZE - DELIVERED];

	return length > MAD_SIZE ||
	       (length > DELIVERED && memcmp(mad + DELIVERED, zeros, length - DELIVERED) != 0);
}

/* Puts the message into a file, and makes the packet that is sent in its place. */
static bool post_message(void *umad, int length, struct packet *first)
{
	static _Atomic uint32_t serial;
	struct ticket ticket = { TICKET_MAGIC, (uint32_t)getpid() << 16 ^ ++serial };
	FILE *file = open_message(ticket, "w");

	if (!file)
		return false;

	bool written = fwrite(umad_get_mad(umad), length, 1, file) == 1;

	memcpy(first, umad, umad_size() + DELIVERED);
	memcpy(ticket_place(first), &ticket, sizeof(ticket));
	return !fclose(file) && written;
}

/* Only a manager asks for this. */
int umad_get_issm_path(const char *ca_name, int portnum, char path[], int max)
{
	typeof(umad_get_issm_path) *next = dlsym(RTLD_NEXT, "umad_get_issm_path");

	is_manager = true;
	return next(ca_name, portnum, path, max);
}

int umad_send(int portid, int agentid, void *umad, int length, int timeout_ms, int retries)
{
	const struct umad_sa_packet *sa = umad_get_mad(umad);
	bool is_sa = sa->mad_hdr.mgmt_class == UMAD_CLASS_SUBN_ADM;
	bool is_lost = !is_manager && !is_sa && !is_smp(&sa->mad_hdr) &&
		       sa->mad_hdr.mgmt_class != UMAD_CLASS_PERF_MGMT;

	if (counters && is_smp(&sa->mad_hdr))
		count_smp(umad_get_mad(umad));
	if (!counters && (is_sa || is_lost) && timeout_ms > 0) {
		memcpy(&asked.packet, umad, umad_size() + sizeof(struct umad_hdr));
		asked.agent = agentid;
		asked.deadline_ns = now_ns() + 1000000ULL * timeout_ms * (retries + 1);
	}
	if (is_lost)
		return 0;
	if (length > MAD_SIZE && !(sa->rmpp_hdr.rmpp_rtime_flags & UMAD_RMPP_FLAG_ACTIVE)) {
		errno = EINVAL;
		return -EIO;
	}
	if (!is_sa || !needs_file(umad_get_mad(umad), length))
		return next_send(portid, agentid, umad, length, timeout_ms, retries);

	struct packet first = { 0 };

	if (!post_message(umad, length, &first))
		return -EIO;
	return next_send(portid, agentid, &first, MAD_SIZE, timeout_ms, retries);
}

/* Swaps a packet with a ticket for the whole message, kept until the caller has room. */
static bool hold_message(struct held *slot, void *umad)
{
	const struct umad_hdr *header = umad_get_mad(umad);
	struct ticket ticket;
	struct stat about;

	memcpy(&ticket, ticket_place(umad), sizeof(ticket));
	if (header->mgmt_class != UMAD_CLASS_SUBN_ADM || ticket.magic != TICKET_MAGIC)
		return false;

	FILE *file = open_message(ticket, "r");

	if (!file)
		return false;
	if (fstat(fileno(file), &about) ||
	    !(slot->umad = calloc(1, sizeof(struct packet) + about.st_size)))
		abort();
	memcpy(slot->umad, umad, umad_size());
	slot->length = (int)fread(umad_get_mad(slot->umad), 1, about.st_size, file);
	slot->umad->length = umad_size() + slot->length;
	((struct umad_hdr *)umad_get_mad(slot->umad))->tid = header->tid; /* as ibsim changed it */
	fclose(file);
	return true;
}

static int hand_over(struct held *slot, ib_user_mad_t *umad, int *length, int room)
{
	*length = slot->length;
	memcpy(umad, slot->umad, umad_size() + (room < *length ? MAD_SIZE : *length));
	if (room < *length)
		return fail(ENOSPC);
	free(slot->umad);
	slot->umad = NULL;
	return (int)umad->agent_id;
}

static void amend_port_info(uint8_t *info)
{
	info[CAPABILITY_BYTE] |= CAN_REREGISTER;
	if (!(info[EXTENDED_SPEED_BYTE] & RUNS_NDR))
		info[EXTENDED_SPEED_BYTE] &= ~SUPPORTS_NDR;
}

/* Gives a short message its zero tail back, and amends a PortInfo. */
static void complete(ib_user_mad_t *umad, int *length, int room)
{
	struct umad_smp *smp = umad_get_mad(umad);
	int sent = (int)(umad->length - umad_size());

	if (sent > *length && sent <= room) {
		memset((uint8_t *)smp + *length, 0, sent - *length);
		*length = sent;
	}
	if (is_smp(umad_get_mad(umad)) && smp->method == UMAD_METHOD_GET_RESP &&
	    be16toh(smp->attr_id) == UMAD_SM_ATTR_PORT_INFO)
		amend_port_info(smp->data);
}

/* A client's wait without end: true once its request has expired and no MAD is waiting. */
static bool request_expires(int fd)
{
	bool late = false;

	while (!late && next_poll(fd, POLL_MS) == -ETIMEDOUT)
		late = asked.deadline_ns && now_ns() > asked.deadline_ns;
	asked.deadline_ns = 0;
	return late;
}

static int hand_back_request(ib_user_mad_t *umad, int *length)
{
	*length = sizeof(struct umad_hdr);
	memcpy(umad, &asked.packet, umad_size() + *length);
	umad->status = ETIMEDOUT;
	umad->agent_id = asked.agent;
	return asked.agent;
}

int umad_recv(int portid, void *umad, int *length, int timeout_ms)
{
	struct held *slot = &held[portid % SIM_DESCRIPTORS];
	int room = *length;

	if (slot->umad)
		return hand_over(slot, umad, length, room);
	if (!counters && timeout_ms < 0 && request_expires(portid))
		return hand_back_request(umad, length);

	int agent = next_recv(portid, umad, length, timeout_ms);

	if (agent < 0)
		return agent;
	if (hold_message(slot, umad))
		return hand_over(slot, umad, length, room);
	complete(umad, length, room);
	return agent;
}

int umad_poll(int portid, int timeout_ms)
{
	return held[portid % SIM_DESCRIPTORS].umad ? 0 : next_poll(portid, timeout_ms);
}
