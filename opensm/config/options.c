/* Every option, with the functions that translate OpenSM's forms of their values. */
#include "config/builder.h"

#include "config/units.h"
#include "ib/congestion.h"
#include "ib/rate.h"

#define CONFIG(field) HOME_CONFIG, offsetof(struct config, field)
#define POLICY(field) HOME_POLICY, offsetof(struct policy, field)
#define BUILDER(field) HOME_BUILDER, offsetof(struct builder, field)
#define CHOICES(...) .choices = ((const char *const[]){ __VA_ARGS__, NULL })

enum { DAY_MS = 24 * 3600 * 1000, WINDOW_MAX = 128, CCT_ENTRIES_MAX = 1024 };

static char *from_vls_code(const char *text, GError **error)
{
	unsigned code = 0;

	if (!parse_unsigned(text, 1, UINT8_MAX, &code, error))
		return NULL;
	return g_strdup_printf("%u", vl_count(code));
}

/* Its VERBOSE, 0x04, is in common use and far quieter than our debug. */
static char *from_log_flags(const char *text, GError **error)
{
	enum { LOG_INFO_OR_VERBOSE = 0x06, LOG_DEBUG_OR_MORE = 0x38 };
	unsigned flags = 0;

	if (!parse_unsigned(text, 0, UINT8_MAX, &flags, error))
		return NULL;
	return g_strdup(flags & LOG_DEBUG_OR_MORE   ? "debug" :
			flags & LOG_INFO_OR_VERBOSE ? "info" :
						      "error");
}

/* There 0 means no limit. */
static char *from_window(const char *text, GError **error)
{
	unsigned window = 0;

	if (!parse_unsigned(text, 0, UINT32_MAX, &window, error))
		return NULL;
	return g_strdup_printf("%u", window ? MIN(window, WINDOW_MAX) : WINDOW_MAX);
}

/* Its 2 and 3 ask for notifications between switches as well, which we do not set up. */
static char *from_shield_mode(const char *text, GError **error)
{
	unsigned mode = 0;

	return parse_unsigned(text, 0, 3, &mode, error) ? g_strdup(mode ? "true" : "false") : NULL;
}

static char *from_keep_off_on(const char *text, GError **error)
{
	static const char *const words[] = { "keep", "off", "on" };
	unsigned value = 0;

	return parse_unsigned(text, 0, 2, &value, error) ? g_strdup(words[value]) : NULL;
}

/* NVIDIA's manager takes a list. */
static char *from_port_guids(const char *text, GError **error)
{
	if (!strchr(text, ','))
		return g_strdup(text);
	fail(error, "one ibsmd runs on one port; start one for each of these GUIDs, as ibsmd@GUID");
	return NULL;
}

static char *from_zero_unset(const char *text, GError **error)
{
	return g_strdup(parse_unsigned(text, 0, 0, &(unsigned){ 0 }, NULL) ? "" : text);
}

static char *from_minus_one_unset(const char *text, GError **error)
{
	return g_strdup(g_str_equal(text, "-1") ? "" : text);
}

/* clang-format off */
#define VL_OPTIONS(section, prefix, kind, whom) \
	{ section "max_vls", &type_number, POLICY(vls[kind].max_vls), NULL, \
	  "The most VLs that SLs are spread over, on " whom ".", \
	  1, DATA_VLS_MAX, .key = prefix "max_vls", .translate = from_zero_unset }, \
	{ section "high_limit", &type_number, POLICY(vls[kind].high_limit), NULL, \
	  "Units of 4 KiB sent at high priority before low priority gets a turn, on " whom "; 255 is no limit.", \
	  0, UINT8_MAX, .key = prefix "high_limit", .translate = from_minus_one_unset }, \
	{ section "sl2vl", &type_sl2vl, POLICY(vls[kind].sl2vl), NULL, \
	  "The VL of each SL, on " whom "; 15 drops the SL.", .key = prefix "sl2vl" }, \
	{ section "vlarb_high", &type_arbitration, POLICY(vls[kind].vlarb_high), NULL, \
	  "The high-priority arbitration table, on " whom ".", .key = prefix "vlarb_high" }, \
	{ section "vlarb_low", &type_arbitration, POLICY(vls[kind].vlarb_low), NULL, \
	  "The low-priority arbitration table, on " whom ".", .key = prefix "vlarb_low" }

const struct option_row option_rows[] = {
	/* The port */
	{ "guid", &type_id, CONFIG(port_guid), "0",
	  "The GUID of the port to run on; 0 takes the first InfiniBand port with a link.",
	  .key = "guid", .letter = 'g', .hex_flag = true, .translate = from_port_guids, .restart = true },
	{ "device", &type_text, CONFIG(device), NULL,
	  "The device to run on, such as mlx5_0.", .restart = true },
	{ "port", &type_number, CONFIG(device_port), NULL,
	  "The number of the port on that device.", 1, 254, .restart = true },

	/* The process */
	{ "log_file", &type_path, CONFIG(log_file), NULL,
	  "Where to log: a file, stdout, syslog or journal. Otherwise standard error.",
	  .key = "log_file", .letter = 'f', CHOICES("stderr", "stdout", "syslog", "journal"), .restart = true },
	{ "log_level", &type_choice, CONFIG(log_level), "info",
	  "The least severe events to log.", CHOICES("error", "warning", "info", "debug"),
	  .key = "log_flags", .flag = "D", .letter = 'D', .translate = from_log_flags },
	{ "log_format", &type_choice, CONFIG(log_format), "text",
	  "With json, each line of the log is a JSON object.", CHOICES("text", "json"), .restart = true },
	{ "webhook_url", &type_text, CONFIG(webhook_url), NULL,
	  "An http or https URL to post events to, as JSON.", .secret = true },
	{ "webhook_level", &type_choice, CONFIG(webhook_level), "warning",
	  "The least severe events to post.", CHOICES("error", "warning", "info") },
	{ "state_dir", &type_path, CONFIG(state_dir), "/var/lib/ibsmd",
	  "Where LIDs, groups, keys and events are kept. OSM_CACHE_DIR overrides the files.", .restart = true },
	{ "runtime_dir", &type_path, CONFIG(runtime_dir), "/run/ibsmd",
	  "Where the console socket is. RUNTIME_DIRECTORY overrides the files.", .restart = true },
	{ "pid_file", &type_path, CONFIG(pid_file), NULL,
	  "A file to write the process ID to.", .flag = "pidfile", .letter = 'J', .restart = true },
	{ "daemon", &type_bool, CONFIG(background), "false",
	  "Run in the background.", .key = "daemon", .letter = 'B', .restart = true },
	{ "once", &type_bool, CONFIG(once), "false",
	  "Bring the fabric up, then exit.", .letter = 'o', .restart = true },
	{ "console_group", &type_text, CONFIG(console_group), NULL,
	  "A Unix group whose members may use the console to look, but not to act." },
	{ "metrics_listen", &type_text, CONFIG(metrics_listen), NULL,
	  "Serve Prometheus metrics over HTTP on PORT (loopback) or ADDRESS:PORT." },

	/* The API */
	{ "api_listen", &type_text, CONFIG(api.listen), NULL,
	  "Serve the REST API and the live page on PORT (loopback) or ADDRESS:PORT. It needs a token or users, and off loopback a certificate." },
	{ "api_token_file", &type_path, CONFIG(api.token_file), NULL,
	  "A file that holds the token for /ufmRestV3." },
	{ "api_users_file", &type_path, CONFIG(api.users_file), NULL,
	  "The users of /ufmRest, one NAME:HASH to a line, with a hash from openssl passwd -6, htpasswd -nB or mkpasswd. With :viewer after it, a user may only see the page." },
	{ "api_certificate_file", &type_path, CONFIG(api.certificate_file), NULL,
	  "The API's TLS certificate and its chain, in PEM." },
	{ "api_key_file", &type_path, CONFIG(api.key_file), NULL,
	  "The private key of that certificate, in PEM." },

	/* Election */
	{ "priority", &type_number, CONFIG(priority), "0",
	  "The manager with the highest priority becomes master.", 0, 15,
	  .key = "sm_priority", .letter = 'p' },
	{ "allowed_managers", &type_guids, CONFIG(allowed_managers), NULL,
	  "The port GUIDs of the only other managers that may have the fabric, or none.",
	  CHOICES("none", "0"), .key = "allowed_sm_guids" },
	{ "reregister_on_takeover", &type_bool, CONFIG(reregister_on_takeover), "false",
	  "Ask all hosts to register again after every takeover, as OpenSM does." },

	/* Keys */
	{ "sm_key", &type_id, CONFIG(sm_key), "1",
	  "The key that the managers of one subnet share.",
	  .key = "sm_key", .flag = "smkey", .letter = 'k', .hex_flag = true, .secret = true },
	{ "sa_key", &type_id, CONFIG(sa_key), "1",
	  "The key that makes an SA request trusted.", .key = "sa_key", .secret = true },
	{ "sa_enhanced_trust_model", &type_bool, CONFIG(trust_model.enabled), "false",
	  "Give hosts without the SA key only what they need to connect, and apply the sa_etm options.",
	  .key = "sa_enhanced_trust_model" },
	{ "sa_etm_allow_untrusted_proxy_requests", &type_bool, CONFIG(trust_model.allows_proxies), "true",
	  "Whether they may join groups and register services for other ports.",
	  .key = "sa_etm_allow_untrusted_proxy_requests" },
	{ "sa_etm_allow_untrusted_guidinfo_rec", &type_bool, CONFIG(trust_model.allows_aliases), "true",
	  "Whether they may set and delete alias GUIDs.",
	  .key = "sa_etm_allow_untrusted_guidinfo_rec" },
	{ "sa_etm_max_num_mcgs", &type_number, CONFIG(trust_model.max_groups), "0",
	  "The most multicast groups that one port may be in; 0 leaves the SA's own limit.",
	  0, INT32_MAX, .key = "sa_etm_max_num_mcgs" },
	{ "sa_etm_max_num_srvcs", &type_number, CONFIG(trust_model.max_services), "0",
	  "The most services of one port; 0 leaves the SA's own limit.",
	  0, INT32_MAX, .key = "sa_etm_max_num_srvcs" },
	{ "sa_etm_max_num_event_subs", &type_number, CONFIG(trust_model.max_subscriptions), "0",
	  "The most subscriptions of one port; 0 leaves the SA's own limit.",
	  0, INT32_MAX, .key = "sa_etm_max_num_event_subs" },
	{ "m_key", &type_id, CONFIG(m_key), "0",
	  "The key that ports demand before they take settings; 0 is none.", .key = "m_key", .secret = true },
	{ "m_key_per_port", &type_bool, CONFIG(m_key_per_port), "false",
	  "Give each port an M_Key of its own, derived from the first of m_key_secrets.", .key = "m_key_per_port" },
	{ "m_key_secrets", &type_secrets, CONFIG(m_key_secrets), NULL,
	  "Secrets of 32 to 128 hexadecimal digits: the one to use, then others from which ports may hold keys.",
	  .key = "m_key_secrets", .secret = true },
	{ "m_key_protection", &type_number, CONFIG(m_key_protection), "0",
	  "What a port shows without the M_Key: 0 everything, 1 all but the key, 2 and 3 nothing.", 0, 3,
	  .key = "m_key_protection_level" },
	{ "m_key_lease", &type_duration, CONFIG(m_key_lease_s), "0",
	  "How long after a wrong M_Key a port waits for its manager before it drops its protection; 0 is for ever.",
	  0, UINT16_MAX, .bare_ms = 1000, .in_seconds = true, .key = "m_key_lease_period" },
	{ "cc_key", &type_id, CONFIG(cc_key), "0",
	  "The key that is sent with congestion control settings. It is not given to devices.", .key = "cc_key", .secret = true },

	/* Watching the fabric */
	{ "observe", &type_bool, CONFIG(observe), "false",
	  "Only watch a fabric that another manager runs: never become a manager, and write nothing.", .restart = true },
	{ "observe_rate", &type_number, CONFIG(observe_rate), "10000",
	  "The most SMPs that an observer sends in any second.", 10, 1000000 },
	{ "sweep_interval", &type_duration, CONFIG(sweep_interval_ms), "10s",
	  "The time between checks for changes that sent no trap; 0 turns them off.",
	  0, 30U * DAY_MS, .bare_ms = 1000, .key = "sweep_interval", .flag = "sweep", .letter = 's' },
	{ "counter_interval", &type_duration, CONFIG(counter_interval_ms), "5min",
	  "The time between polls of the port counters; 0 turns them off.", 0, DAY_MS, .bare_ms = 1000 },
	{ "clear_stuck_counters", &type_bool, CONFIG(clear_stuck_counters), "true",
	  "Whether a port counter that is stuck at its maximum is cleared on the device." },
	{ "perfmgr", &type_bool, BUILDER(perfmgr), "false", .key = "perfmgr" },
	{ "perfmgr_sweep_time_s", &type_duration, BUILDER(perfmgr_interval_ms), "180s", NULL,
	  0, DAY_MS, .bare_ms = 1000, .key = "perfmgr_sweep_time_s" },
	{ "flap_damping", &type_bool, CONFIG(flap_damping), "true",
	  "Keep routes off a cable between switches while it keeps bouncing." },
	{ "use_mfttop", &type_bool, CONFIG(use_mfttop), "true",
	  "Tell switches the highest MLID in use (MulticastFDBTop). If false, it is written only where an earlier value would cut off groups.",
	  .key = "use_mfttop" },
	{ "smp_window", &type_number, CONFIG(mad.total_window), "64",
	  "The most SMPs outstanding on the whole fabric. Beyond 16, only while replies come no slower.", 1, WINDOW_MAX,
	  .key = "max_wire_smps", .flag = "maxsmps", .letter = 'n', .translate = from_window },
	{ "smp_window_per_node", &type_number, CONFIG(mad.node_window), "2",
	  "The most SMPs outstanding to one node.", 1, WINDOW_MAX,
	  .key = "max_wire_smps_per_device", .translate = from_window },
	{ "smp_timeout", &type_duration, CONFIG(mad.timeout_ms), "200ms",
	  "How long to wait for the answer to an SMP.", 1, 60000, .bare_ms = 1,
	  .key = "transaction_timeout", .flag = "timeout", .letter = 't' },
	{ "smp_retries", &type_number, CONFIG(mad.retries), "3",
	  "How often an unanswered SMP is sent again.", 0, 100, .key = "transaction_retries", .flag = "retries" },
	{ "node_name_map", &type_path, CONFIG(node_name_map), NULL,
	  "A file of node GUIDs and names, as ibnetdiscover(8) takes.", .key = "node_name_map_name" },
	{ "expected_topology", &type_path, CONFIG(expected_topology), NULL,
	  "Saved output of ibnetdiscover, which ibsmctl doctor compares the cabling with." },

	/* Addresses */
	{ "subnet_prefix", &type_id, POLICY(subnet_prefix), "0xfe80000000000000",
	  "The upper 64 bits of every GID.", .key = "subnet_prefix", .flag = "subnet_prefix", .hex_flag = true },
	{ "lmc", &type_number, POLICY(lmc), "0",
	  "Each adapter port gets 2 to this power LIDs.", 0, 7, .key = "lmc", .letter = 'l' },
	{ "lmc_on_switches", &type_bool, POLICY(lmc_on_switches), "false",
	  "Give the enhanced port 0 of switches as many LIDs.", .key = "lmc_esp0" },
	{ "reassign_lids", &type_bool, POLICY(reassign_lids), "false",
	  "Give out LIDs afresh at the start, which breaks running connections.",
	  .key = "reassign_lids", .letter = 'r' },

	/* Routing */
	{ "routing_engine", &type_engines, POLICY(routing.engines), "auto",
	  "The engines to try, in order: auto, minhop, updn, dnup, ftree, dor, lash, torus-2QoS, sssp, dfsssp, nue or file.",
	  .key = "routing_engine", .letter = 'R' },
	{ "max_lanes", &type_number, POLICY(routing.max_lanes), "1",
	  "The most VLs that routing may use to shorten paths on fabrics that are not trees. With more than 1, programs that do not take their SL from the SA, such as MPI and NCCL, can deadlock. Unless given, it is 8 with the engines dfsssp, lash and torus-2QoS, if QoS assigns no SLs or VLs.",
	  1, ROUTES_MAX_LANES },
	{ "nue_max_num_vls", &type_number, BUILDER(nue_lanes), "0", NULL, 0, UINT8_MAX, .key = "nue_max_num_vls" },
	{ "adaptive_routing", &type_bool, POLICY(routing.adaptive), "false",
	  "Let NVIDIA's switches choose among equal routes. This has not run on hardware. Unless given, it is true with an engine whose name starts with ar_, if opensm.conf's ar_mode or ar_sl_mask asks for it." },
	{ "adaptive_sl_mask", &type_number, POLICY(adaptive_sls), "0xffff",
	  "The SLs that are routed adaptively, a bit for each.", 0, UINT16_MAX, .key = "ar_sl_mask" },
	{ "adaptive_transport_mask", &type_number, POLICY(adaptive_transports), "0xa",
	  "The transports that are routed adaptively, as a sum of 1 (UD), 2 (RC), 4 (UC) and 8 (DC).",
	  0, UINT16_MAX, .key = "ar_transport_mask" },
	{ "adaptive_fast_recovery", &type_bool, POLICY(adaptive_fast_recovery), "true",
	  "Under adaptive routing, let a switch leave a dead port for another of its group by itself.",
	  .key = "shield_mode", .translate = from_shield_mode },
	{ "ar_mode", &type_number, BUILDER(ar_mode), "0", NULL, 0, 3, .key = "ar_mode" },
	{ "root_guids", &type_guids, POLICY(routing.root_guids), NULL, "The switches at the top of a tree." },
	{ "root_guid_file", &type_path, BUILDER(root_guid_file), NULL,
	  "A file with the GUIDs of a tree's top switches, one on each line.", .key = "root_guid_file", .letter = 'a' },
	{ "compute_guids", &type_guids, POLICY(routing.compute_guids), NULL, "The ports of the compute nodes." },
	{ "compute_guid_file", &type_path, BUILDER(compute_guid_file), NULL,
	  "A file with the port GUIDs of the compute nodes.", .key = "cn_guid_file", .flag = "cn_guid_file", .letter = 'u' },
	{ "io_guids", &type_guids, POLICY(routing.io_guids), NULL, "The ports of the I/O nodes." },
	{ "io_guid_file", &type_path, BUILDER(io_guid_file), NULL,
	  "A file with the port GUIDs of the I/O nodes.", .key = "io_guid_file", .letter = 'G' },
	{ "lfts_file", &type_path, CONFIG(table_dump_file), NULL,
	  "The dump of forwarding tables that the file engine loads.", .key = "lfts_file", .letter = 'U' },

	/* Links */
	{ "max_vls", &type_number, POLICY(max_vls), "15",
	  "The most data VLs that a link runs with.", 1, DATA_VLS_MAX, .key = "max_op_vls", .translate = from_vls_code },
	{ "sm_sl", &type_number, POLICY(sm_sl), "0",
	  "The SL on which ports reach the manager.", 0, SL_COUNT - 1, .key = "sm_sl" },
	{ "subnet_timeout", &type_time_code, POLICY(subnet_timeout), "18",
	  "The longest that a packet takes across the subnet; paths get it as their lifetime.", .key = "subnet_timeout" },
	{ "packet_lifetime", &type_time_code, POLICY(packet_lifetime), "18",
	  "The longest that a packet stays in a switch; the code 20 is for ever.", .key = "packet_life_time" },
	{ "hoq_lifetime", &type_time_code, POLICY(hoq_life), "18",
	  "The longest that a packet waits at the head of a queue between switches; the code 20 is for ever.",
	  .key = "head_of_queue_lifetime" },
	{ "leaf_hoq_lifetime", &type_time_code, POLICY(leaf_hoq_life), "16",
	  "As hoq_lifetime, on switch ports that face an adapter or a router.", .key = "leaf_head_of_queue_lifetime" },
	{ "vl_stall_count", &type_number, POLICY(vl_stall_count), "7",
	  "Packets dropped in a row before a VL between switches counts as stalled.", 0, 7, .key = "vl_stall_count" },
	{ "leaf_vl_stall_count", &type_number, POLICY(leaf_vl_stall_count), "7",
	  "As vl_stall_count, on switch ports that face an adapter or a router.", 0, 7, .key = "leaf_vl_stall_count" },
	{ "phy_errors_threshold", &type_number, POLICY(phy_errors_threshold), "8",
	  "Physical errors before a port sends trap 129.", 0, 15, .key = "local_phy_errors_threshold" },
	{ "overrun_errors_threshold", &type_number, POLICY(overrun_errors_threshold), "8",
	  "Buffer overruns before a port sends trap 130.", 0, 15, .key = "overrun_errors_threshold" },
	{ "link_width", &type_number, POLICY(link_width), "0",
	  "The widths to enable, as a sum of 1 (1x), 2 (4x), 4 (8x), 8 (12x) and 16 (2x); 255 is all, and 0 leaves ports as they are.",
	  0, UINT8_MAX, .key = "force_link_width" },
	{ "link_speed", &type_number, POLICY(link_speed), "0",
	  "The speeds to enable, as a sum of 1 (SDR), 2 (DDR) and 4 (QDR); 15 is all, and 0 leaves ports as they are.",
	  0, 15, .key = "force_link_speed" },
	{ "link_speed_ext", &type_number, POLICY(link_speed_ext), "0",
	  "The extended speeds to enable, as a sum of 1 (FDR), 2 (EDR), 4 (HDR) and 8 (NDR); 31 is all, 30 none, and 0 leaves ports as they are.",
	  0, 31, .key = "force_link_speed_ext" },

	/* Routers */
	{ "prefix_routes", &type_prefix_routes, POLICY(prefix_routes), NULL,
	  "Other subnets' prefixes, each with the port GUID of its router. Either may be the word any." },
	{ "prefix_routes_file", &type_path, BUILDER(prefix_routes_file), NULL,
	  "The same in the format of OpenSM's prefix-routes.conf.", .key = "prefix_routes_file" },

	/* Congestion control */
	{ "congestion_control.enabled", &type_bool, POLICY(congestion.enabled), "false",
	  "Write the settings of annex A10 to switches and adapters. A congestion_control section in YAML turns it on.",
	  .key = "congestion_control", .flag = "congestion_control", .gates_section = true },
	{ "congestion_control.switches.control_map", &type_number, POLICY(congestion.switch_map), "0",
	  "What to write, as a sum of 1 (victim ports), 2 (starvation ports), 4 (threshold and packet size), 8 (starvation threshold and delay) and 16 (marking rate). Unless given, it has all that YAML states.",
	  0, CCS_SETS_ALL, .key = "cc_sw_cong_setting_control_map", .gates_section = true },
	{ "congestion_control.switches.threshold", &type_number, POLICY(congestion.threshold), "0",
	  "How soon a port counts as congested, from 1 (late) to 15 (early); 0 marks no packet.",
	  0, 15, .key = "cc_sw_cong_setting_threshold" },
	{ "congestion_control.switches.packet_size", &type_number, POLICY(congestion.packet_size), "0",
	  "Packets of fewer 64-byte credits are not marked.", 0, UINT8_MAX, .key = "cc_sw_cong_setting_packet_size" },
	{ "congestion_control.switches.marking_rate", &type_number, POLICY(congestion.marking_rate), "0",
	  "The mean number of packets between two that are marked.", 0, UINT16_MAX, .key = "cc_sw_cong_setting_marking_rate" },
	{ "congestion_control.switches.victim_ports", &type_ports, POLICY(congestion.victim_ports), "none",
	  "The ports that mark packets even when the congestion starts beyond them: numbers and ranges, all or none.",
	  .key = "cc_sw_cong_setting_victim_mask", .translate = from_port_mask },
	{ "congestion_control.switches.starvation_ports", &type_ports, POLICY(congestion.starvation_ports), "none",
	  "The ports that apply credit starvation, in the same form.",
	  .key = "cc_sw_cong_setting_credit_mask", .translate = from_port_mask },
	{ "congestion_control.switches.starvation_threshold", &type_number, POLICY(congestion.starvation_threshold), "0",
	  "As threshold, for credit starvation.", 0, 15, .key = "cc_sw_cong_setting_credit_starvation_threshold" },
	{ "congestion_control.switches.starvation_return_delay", &type_delays, POLICY(congestion.return_delay), "0:0",
	  "One delay, by which those ports hold credits back.", 0, 1, .key = "cc_sw_cong_setting_credit_starvation_return_delay" },
	{ "congestion_control.adapters.control_map", &type_number, POLICY(congestion.sl_map), "0",
	  "A bit for each SL whose values are written, SL 0 the lowest. Unless given, it has all SLs if YAML states such a value.",
	  0, UINT16_MAX, .key = "cc_ca_cong_setting_control_map", .gates_section = true },
	{ "congestion_control.adapters.per_sl", &type_bool, POLICY(congestion.per_sl), "false",
	  "Slow down a whole SL, rather than one QP.", .key = "cc_ca_cong_setting_port_control", .translate = from_port_control },
	{ "congestion_control.adapters.ccti_timer", &type_by_sl, POLICY(congestion.timers), "0",
	  "Units of 1.024 us after which the index into the table falls by one. This and the next three take one number for all SLs, or a list.",
	  0, UINT16_MAX, .key = "cc_ca_cong_setting_ccti_timer" },
	{ "congestion_control.adapters.ccti_increase", &type_by_sl, POLICY(congestion.increases), "0",
	  "How far the index rises with each notification of congestion.", 0, UINT8_MAX, .key = "cc_ca_cong_setting_ccti_increase" },
	{ "congestion_control.adapters.ccti_min", &type_by_sl, POLICY(congestion.minimums), "0",
	  "The lowest index.", 0, UINT8_MAX, .key = "cc_ca_cong_setting_ccti_min" },
	{ "congestion_control.adapters.trigger_threshold", &type_by_sl, POLICY(congestion.triggers), "0",
	  "The index at which the adapter logs an event.", 0, UINT8_MAX, .key = "cc_ca_cong_setting_trigger_threshold" },
	{ "congestion_control.adapters.table", &type_delays, POLICY(congestion.table), NULL,
	  "The delay between packets at each index, for up to 1024 indexes.", 0, CCT_ENTRIES_MAX, .key = "cc_cct" },

	/* Partitions */
	{ "partition_file", &type_path, BUILDER(partition_file), NULL,
	  "Partitions in the format of OpenSM's partitions.conf.",
	  .key = "partition_config_file", .flag = "Pconfig", .letter = 'P' },
	{ "partition_enforcement", &type_choice, POLICY(enforcement), "both",
	  "The directions in which switch ports that face hosts drop packets of other partitions.",
	  CHOICES("off", "in", "out", "both"), .key = "part_enforce", .flag = "part_enforce", .letter = 'Z' },
	{ "no_part_enforce", &type_bool, BUILDER(no_enforcement), "false",
	  .key = "no_partition_enforcement", .letter = 'N' },
	{ "allow_both_pkeys", &type_bool, POLICY(allow_both_pkeys), "false",
	  "Let a member hold a partition's full and limited keys at once. Otherwise both means full.",
	  .key = "allow_both_pkeys", .letter = 'W' },

	/* Virtual ports */
	{ "virtual_ports", &type_choice, POLICY(virtual_ports), "keep",
	  "Whether the virtual ports (SR-IOV) of NVIDIA's adapters are turned on and brought up; keep does so only where another manager has turned them on. This has not run on an adapter.",
	  CHOICES("keep", "off", "on"), .key = "virt_enabled", .translate = from_keep_off_on },
	{ "virtual_guid_hosts", &type_bindings, CONFIG(virtual_guid_hosts), NULL,
	  "Entries of the form GUIDS on HOSTS, each side a port GUID or a range. A virtual port whose GUID is named may be only on those physical ports." },

	/* QoS; the options of one section stay together. */
	{ "qos.enabled", &type_bool, POLICY(qos), "false",
	  "Apply the VL tables and the rules. A qos section in YAML turns it on.",
	  .key = "qos", .flag = "qos", .letter = 'Q' },
	{ "qos.policy_file", &type_path, BUILDER(qos_policy_file), NULL,
	  "Rules in the format of OpenSM's qos-policy.conf.",
	  .key = "qos_policy_file", .flag = "qos_policy_file", .letter = 'Y' },
	VL_OPTIONS("qos.", "qos_", QOS_ANY, "ports of every kind"),
	VL_OPTIONS("qos.adapters.", "qos_ca_", QOS_ADAPTER, "adapters"),
	VL_OPTIONS("qos.routers.", "qos_rtr_", QOS_ROUTER, "routers"),
	VL_OPTIONS("qos.switch_ports.", "qos_swe_", QOS_SWITCH_PORT, "the external ports of switches"),
	VL_OPTIONS("qos.switch_port0.", "qos_sw0_", QOS_PORT0, "the enhanced port 0 of switches"),
};
/* clang-format on */

const size_t option_count = G_N_ELEMENTS(option_rows);

const struct option_row *option_named(const char *name)
{
	for_each_option (row)
		if (same_word(row->name, name))
			return row;
	return NULL;
}
