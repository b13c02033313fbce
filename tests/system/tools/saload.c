/*
 * An SA client under load, which prints one JSON object. GUIDS lists hosts' port GUIDs in hex.
 *
 *   saload paths GUIDS COUNT   PathRecord Gets between random hosts, as rdma_cm sends them
 *   saload tables GUIDS COUNT  PathRecord tables from one host to all, as ibacm loads them
 *   saload join GUIDS          joins every host to the IPoIB broadcast group, as a trusted proxy
 *   saload service GUIDS       registers the service "lab" for the first host, for ever
 *   saload watch GUIDS         asks for a path every 5 ms until its input closes, and reports
 *                              the longest silence; a line before that tells of the first answer
 */
#include <endian.h>
#include <glib.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sa_mcm.h>
#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { WINDOW = 8, REPLY_ROOM = 8 << 20, FAILURES_MAX = 100, FULL_DEFAULT_PKEY = 0xffff };
enum { SEND_TIMEOUT_MS = 1000, LOAD_PATIENCE_MS = 10000, WATCH_PATIENCE_MS = 100, WATCH_MS = 5 };

/* PathRecord: bits of the component mask, and bytes of the record */
enum { BY_DGID = 1 << 2, BY_SGID = 1 << 3, BY_REVERSIBLE = 1 << 11, BY_NUMB_PATH = 1 << 12 };
enum { BY_PKEY = 1 << 13, ONE_REVERSIBLE_PATH = 0x81 };
enum { PATH_DGID = 8, PATH_SGID = 24, PATH_NUMB_PATH = 49, PATH_PKEY = 50, PATH_SIZE = 64 };

struct client {
	struct ibmad_port *mad;
	GArray *guids;
	void *umad;
	int sm_lid;
	uint32_t serial;
	long records;
};

typedef void build_fn(struct client *client, unsigned number);

static double now_s(void)
{
	return (double)g_get_monotonic_time() / G_TIME_SPAN_SECOND;
}

static void find_manager(struct client *client)
{
	uint8_t info[IB_SMP_DATA_SIZE];

	if (smp_query_via(info, &(ib_portid_t){ 0 }, IB_ATTR_PORT_INFO, 0, 0, client->mad))
		client->sm_lid = (int)mad_get_field(info, 0, IB_PORT_SMLID_F);
}

static void put_gid(uint8_t *gid, const struct client *client, unsigned host)
{
	uint64_t guid = g_array_index(client->guids, uint64_t, host % client->guids->len);
	const uint64_t halves[] = { htobe64(IB_DEFAULT_SUBN_PREFIX), htobe64(guid) };

	memcpy(gid, halves, sizeof(halves));
}

static struct umad_sa_packet *new_request(struct client *client, int method, int attribute,
					  uint64_t mask)
{
	struct umad_sa_packet *sa = umad_get_mad(client->umad);

	memset(client->umad, 0, umad_size() + IB_MAD_SIZE);
	sa->mad_hdr = (struct umad_hdr){ .base_version = UMAD_BASE_VERSION,
					 .mgmt_class = UMAD_CLASS_SUBN_ADM,
					 .class_version = UMAD_SA_CLASS_VERSION,
					 .method = method,
					 .tid = htobe64(++client->serial),
					 .attr_id = htobe16(attribute) };
	sa->comp_mask = htobe64(mask);
	umad_set_addr(client->umad, client->sm_lid, 1, 0, UMAD_QKEY);
	return sa;
}

static void build_path(struct client *client, int method, uint64_t mask)
{
	uint8_t *record = new_request(client, method, UMAD_SA_ATTR_PATH_REC,
				      mask | BY_SGID | BY_REVERSIBLE | BY_NUMB_PATH | BY_PKEY)
				  ->data;

	put_gid(record + PATH_DGID, client, random());
	put_gid(record + PATH_SGID, client, random());
	record[PATH_NUMB_PATH] = ONE_REVERSIBLE_PATH;
	memcpy(record + PATH_PKEY, &(uint16_t){ FULL_DEFAULT_PKEY }, sizeof(uint16_t));
}

static void build_one_path(struct client *client, unsigned number)
{
	build_path(client, UMAD_METHOD_GET, BY_DGID);
}

static void build_path_table(struct client *client, unsigned number)
{
	build_path(client, UMAD_SA_METHOD_GET_TABLE, 0);
}

static void build_join(struct client *client, unsigned host)
{
	const uint64_t broadcast[] = { htobe64(0xff12401bffff0000), htobe64(0xffffffff) };
	struct umad_sa_packet *sa =
		new_request(client, UMAD_METHOD_SET, UMAD_SA_ATTR_MCMEMBER_REC,
			    UMAD_SA_MCM_COMP_MASK_MGID | UMAD_SA_MCM_COMP_MASK_PORT_GID |
				    UMAD_SA_MCM_COMP_MASK_PKEY | UMAD_SA_MCM_COMP_MASK_JOIN_STATE);
	struct umad_sa_mcmember_record record = {
		.pkey = FULL_DEFAULT_PKEY,
		.scope_state = umad_sa_mcm_set_scope_state(UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL,
							   UMAD_SA_MCM_JOIN_STATE_FULL_MEMBER),
	};

	memcpy(record.mgid, broadcast, sizeof(broadcast));
	put_gid(record.portgid, client, host);
	memcpy(sa->data, &record, sizeof(record));
	sa->sm_key[sizeof(sa->sm_key) - 1] = 1; /* the default SA key */
}

static void build_service(struct client *client, unsigned host)
{
	enum { BY_ID_GID_AND_NAME = 0x43, SERVICE_GID = 8, SERVICE_NAME = 48 };
	struct umad_sa_packet *sa =
		new_request(client, UMAD_METHOD_SET, UMAD_SA_ATTR_SERVICE_REC, BY_ID_GID_AND_NAME);

	sa->data[0] = 1;
	put_gid(sa->data + SERVICE_GID, client, host);
	memcpy(sa->data + SERVICE_NAME, "lab", sizeof("lab"));
	sa->sm_key[sizeof(sa->sm_key) - 1] = 1;
}

static void ask(struct client *client, build_fn *build, unsigned number)
{
	build(client, number);
	umad_send(mad_rpc_portid(client->mad), mad_rpc_class_agent(client->mad, IB_SA_CLASS),
		  client->umad, IB_MAD_SIZE, SEND_TIMEOUT_MS, 0);
}

static bool answered(struct client *client, int timeout_ms)
{
	const struct umad_hdr *header = umad_get_mad(client->umad);
	int length = REPLY_ROOM;

	if (umad_recv(mad_rpc_portid(client->mad), client->umad, &length, timeout_ms) < 0 ||
	    umad_status(client->umad) || header->status)
		return false;
	if (header->method == UMAD_SA_METHOD_GET_TABLE_RESP)
		client->records += (length - IB_SA_DATA_OFFS) / PATH_SIZE;
	else
		client->records++;
	return header->mgmt_class == UMAD_CLASS_SUBN_ADM;
}

static void run(struct client *client, build_fn *build, unsigned count, unsigned window)
{
	double start_s = now_s();
	unsigned failed = 0;

	for (unsigned sent = 0, done = 0; done < count && failed < FAILURES_MAX; done++) {
		while (sent < count && sent - done < window)
			ask(client, build, sent++);
		failed += !answered(client, LOAD_PATIENCE_MS);
	}
	printf("{\"requests\": %u, \"failed\": %u, \"records\": %ld, \"seconds\": %.4f}\n", count,
	       failed, client->records, now_s() - start_s);
}

static void watch(struct client *client)
{
	double last_s = now_s(), longest_s = 0;
	bool heard = false;

	while (!poll(&(struct pollfd){ .fd = STDIN_FILENO, .events = POLLIN }, 1, WATCH_MS)) {
		ask(client, build_one_path, 0);
		if (!answered(client, WATCH_PATIENCE_MS)) {
			find_manager(client);
			continue;
		}
		longest_s = MAX(longest_s, now_s() - last_s);
		last_s = now_s();
		if (!heard) {
			puts("watching");
			fflush(stdout);
		}
		heard = true;
	}
	printf("{\"sa_silent_s\": %.3f}\n", MAX(longest_s, now_s() - last_s));
}

static GArray *read_guids(const char *path)
{
	GArray *guids = g_array_new(false, false, sizeof(uint64_t));
	g_autofree char *text = NULL;
	uint64_t guid;

	if (g_file_get_contents(path, &text, NULL, NULL))
		for (char *at = text; (guid = strtoull(at, &at, 16));)
			g_array_append_val(guids, guid);
	return guids;
}

int main(int argc, char **argv)
{
	int classes[] = { IB_SMI_DIRECT_CLASS, IB_SA_CLASS };
	g_autoptr(GArray) guids = read_guids(argc > 2 ? argv[2] : "");
	g_autofree void *umad = g_malloc0(sizeof(ib_user_mad_t) + REPLY_ROOM);
	struct client client = { .guids = guids, .umad = umad };
	unsigned count = argc > 3 ? strtoul(argv[3], NULL, 10) : 0;

	if (!guids->len) {
		fputs("usage: saload paths|tables|join|service|watch GUIDS [COUNT]\n", stderr);
		return EXIT_FAILURE;
	}
	client.mad = mad_rpc_open_port(NULL, 0, classes, G_N_ELEMENTS(classes));
	if (!client.mad)
		return EXIT_FAILURE;
	find_manager(&client);
	if (!strcmp(argv[1], "paths"))
		run(&client, build_one_path, count, WINDOW);
	else if (!strcmp(argv[1], "tables"))
		run(&client, build_path_table, count, 1);
	else if (!strcmp(argv[1], "join"))
		run(&client, build_join, guids->len, WINDOW);
	else if (!strcmp(argv[1], "service"))
		run(&client, build_service, 1, 1);
	else
		watch(&client);
	return EXIT_SUCCESS;
}
