/*
 * opensm.conf, upstream's and NVIDIA's. A key is an option of ours, or is listed here with what it
 * means to go without it.
 */
#include "config/builder.h"

#include <string.h>

/* What they tune is done another way here, or always, or belongs to a feature listed below. */
/* clang-format off */
static const char *const needless[] = {
	/* Sweeps, threads and queues */
	"force_heavy_sweep", "force_heavy_sweep_window", "sweep_every_hup_signal",
	"max_seq_redisc", "max_alt_dr_path_retries", "single_thread", "smp_threads", "gmp_threads",
	"gmp_traps_threads_num", "routing_threads_num", "max_threads_per_core", "max_wire_smps2",
	"max_smps_timeout", "long_transaction_timeout", "max_msg_fifo_timeout", "max_msg_fifo_len",
	"validate_smps", "exit_on_fatal", "enable_quirks", "enable_crashd", "standalone",
	/* Devices */
	"m_key_lookup", "use_optimized_slvl", "use_optimized_port_mask_slvl",
	"suppress_sl2vl_mad_status_errors", "suppress_mc_pkey_traps",
	"support_mepi_speeds", "mepi_enabled_speeds", "mepi_cache_enabled", "mlnx_enhanced_link_enable",
	"additional_*", "disable_default_gi_support", "allow_sm_port_reset", "port_*_change_action",
	"get_mft_tables", "enable_vl_packing", "adaptive_timeout_sl_mask",
	/* Routing */
	"port_profile_switch_nodes", "connect_roots", "use_ucast_cache",
	"quasi_ftree_indexing", "max_reverse_hops", "do_mesh_analysis", "nue_include_switches",
	"port_shifting", "scatter_ports", "guid_routing_order_no_scatter", "use_scatter_for_switch_lid",
	"enable_queries_during_routing", "calculate_missing_routes", "max_cas_on_spine",
	"find_roots_color_algorithm", "dfp_*", "updn_lid_tracking_*", "offsweep_balancing_*",
	"pqft_structure", "dor_hyper_cube_mode", "improved_lmc_path_distribution", "routing_flags",
	"multicast_optimization", "enable_inc_mc_routing", "max_topologies_per_sw",
	"auto_join_hca_wo_topo", "ar_*", "enable_ar_by_device_cap", "dump_ar",
	"cache_ar_group_id", "pfrn_*", "hbf_*", "fast_recovery_conf_file",
	/* Failover */
	"honor_guid2lid_file",
	"fsync_high_avail_files", "sa_db_dump_file", "sm_db_dump",
	"load_inform_info_from_sadb", "client_rereg_mode",
	/* The SA */
	"drop_event_subscriptions", "drop_subscr_on_report_fail", "reports",
	"max_sa_reports_*", "sa_pr_full_world_queries_allowed", "consolidate_ipv6_snm_req",
	"sa_etm_allow_guidinfo_rec_by_vf",
	"rereg_on_guid_migr", "aguid_*", "sm_assign_guid_func", "virt_max_ports_in_process",
	"virt_default_hop_limit", "virt_dump_file", "enable_virt_rec_ext", "rtr_*", "router_policy_file",
	"tenants_policy_file", "topo_config_file", "enhanced_qos_vport0_unlimit_default_rl",
	/* Logs, dumps and counters */
	"force_log_flush", "per_module_logging_file", "syslog_log_flags", "dump_files_dir",
	"ftree_ca_order_dump_file", "enable_subnet_lst", "subnet_lst_file",
	"event_plugin_options", "console_port", "osm_stats_*", "osm_perflog_dump_limit",
	"enable_performance_logging", "verbose_bypass_policy_file", "activity_report_subjects",
	"perfmgr_*", "hm_*",
	/* Congestion control and the keys of other classes */
	"cc_key_lease_period", "cc_key_protect_bit", "cc_max_outstanding_mads",
	"ppcc_algo_dir", "vs_*", "n2n_*", "key_mgr_seed",
};
/* clang-format on */

/* Keys that ask for something we do not do, unless they have a harmless value. */
static const struct unsupported {
	const char *key;
	const char *harmless; /* values between '|'; "" is no value, or (null) */
	const char *note;
	bool refuse;  /* to ignore it would let in someone whom it keeps out */
	bool is_file; /* harmless if there is none */
} unsupported[] = {
	{ "service_name2key_map_file", "", "any host could register those services", true, true },
	{ "tenants_policy_enabled", "false", "its tenants would not be kept apart; use partitions",
	  true },
	{ "topo_config_enabled", "false", "links that it forbids would come up", true },
	{ "router_policy_enabled", "false", "its limits on routers would not hold", true },
	{ "hm_ports_health_policy_file", "", "ports that it shuts out would come up", true, true },
	{ "held_back_sw_file", "", "switches that it holds back would be used", true, true },
	{ "cc_key_enable", "0|1", "congestion control would have no key", true },
	{ "vs_key_enable", "0|1", "vendor MADs would have no key", true },
	{ "n2n_key_enable", "0|1", "node-to-node MADs would have no key", true },
	{ "sm_inactive", "false", "this manager could become master; leave it stopped", true },

	{ "adv_routing_engine", "auto|ar_tree|ar_lag",
	  "ar_mode alone turns adaptive routing on or off" },
	{ "hbf_sl_mask", "0", "hash-based forwarding is turned off" },
	{ "sharp_enabled", "0|1",
	  "aggregation nodes that are on get LIDs and routes, and ServiceRecords and multicast work; sharp_am would still need the nodes switched on, and NVIDIA's opensm-smdb.dump" },
	{ "mlnx_congestion_control", "0", "NVIDIA's congestion control is left as it is" },
	{ "congestion_control_policy_file", "", "NVIDIA's congestion control is left as it is" },
	{ "enhanced_qos_policy_file", "", "there are no limits by virtual port" },
	{ "fast_recovery_enabled", "0|1", "switches are not set up for it" },
	{ "device_configuration_file", "", "devices are left as they are" },
	{ "support_mlnx_enhanced_link", "false", "links are left as they are" },
	{ "fdr10", "1|255", "FDR10 is left as it is" },
	{ "force_link_speed_ext2", "0|7", "XDR is left as it is" },
	{ "max_neighbor_mtu", "0|5", "links get the largest MTU of their ends" },
	{ "max_op_vls_ca", "0", "max_op_vls applies to all links" },
	{ "max_op_vls_sw", "0", "max_op_vls applies to all links" },
	{ "max_op_vls_rtr", "0", "max_op_vls applies to all links" },
	{ "keep_pkey_indexes", "true", "a P_Key never moves to another index" },
	{ "sweep_on_trap", "true", "a change is always repaired as soon as a trap tells of it" },
	{ "babbling_port_policy", "false", "no port is disabled for sending traps" },
	{ "lids_per_rtr", "0", "routers get LIDs as adapters do" },
	{ "rtr_aguid_enable", "0", "hosts get no alias GUIDs for NVIDIA's routers" },

	{ "pgrp_policy_file", "", "one engine routes the whole fabric" },
	{ "topo_policy_file", "", "one engine routes the whole fabric" },
	{ "rch_policy_file", "", "one engine routes the whole fabric" },
	{ "port_prof_ignore_file", "", "all ports count towards the load" },
	{ "avoid_throttled_links", "false", "slow links are used, weighted by their rate" },
	{ "hop_weights_file", "", "links are weighted by their rate" },
	{ "port_search_ordering_file", "", "dimensions are found from the cabling" },
	{ "torus_config", "", "the file is not read; routing finds the torus from its cabling",
	  .is_file = true },
	{ "lid_matrix_dump_file", "", "the file engine takes forwarding tables, in lfts_file" },
	{ "ids_guid_file", "", "switches are ordered by the cabling" },
	{ "guid_routing_order_file", "", "hosts are ordered by the cabling" },
	{ "lash_start_vl", "0", "routing starts at VL 0" },
	{ "mc_primary_root_guid", "0", "multicast roots are chosen by the topology" },
	{ "mc_secondary_root_guid", "0", "multicast roots are chosen by the topology" },
	{ "mc_roots_file", "", "multicast roots are chosen by the topology" },

	{ "ignore_other_sm", "false", "the election always runs; see allowed_managers" },
	{ "master_sm_priority", "0|255", "the priority is the same as master and as standby" },
	{ "sminfo_polling_timeout", "10000", "the election keeps its own times" },
	{ "polling_retry_number", "4", "the election keeps its own times" },
	{ "master_sm_lid", "0", "the manager's port keeps its own LID" },
	{ "enable_sm_port_failover", "false", "run one manager on each port" },

	{ "sa_db_file", "", "groups and services come from the state folder, never from a dump" },
	{ "sa_db_dump", "false", "no dump is written; see ibsmctl groups" },
	{ "no_clients_rereg", "false", "hosts register again only when their state is unknown" },
	{ "disable_multicast", "false", "multicast is always routed" },
	{ "ipoib_mcgroup_creation_validation", "true", "IPoIB groups are always checked" },
	{ "mcgroup_join_validation", "true", "joins are always checked" },
	{ "consolidate_ipv4_mask", "0xffffffff", "each IPv4 group has its own MLID" },
	{ "default_mcg_mtu", "0", "give mtu in the partition" },
	{ "default_mcg_rate", "0", "give rate in the partition" },
	{ "override_create_mcg_sl", "0xff", "a new group has the SL that its creator asks for" },
	{ "use_original_extended_sa_rates_only", "false", "paths get their true rate" },
	{ "max_rate_enum", "63", "paths get their true rate" },
	{ "sm_assigned_guid", "0", "alias GUIDs have no configured byte" },
	{ "sa_rate_threshold", "0", "the SA has its own limits" },
	{ "sa_check_sgid_spoofing", "false",
	  "requesters are known by their LID, never by their GID" },

	{ "console", "off", "use ibsmctl" },
	{ "plugin_name", "", "there are no plugins; see ibsmctl events" },
	{ "event_plugin_name", "", "there are no plugins; see ibsmctl events" },
	{ "event_db_dump_file", "", "no dump is written; see ibsmctl metrics" },
	{ "log_max_size", "0", "rotate the log with logrotate" },
	{ "accum_log_file", "true", "the log is always appended to" },
	{ "log_prefix", "", "log lines have no prefix" },
};

static bool same_value(const char *a, const char *b)
{
	uint64_t left = 0, right = 0;

	return same_word(a, b) || (parse_number(a, 0, UINT64_MAX, &left, NULL) &&
				   parse_number(b, 0, UINT64_MAX, &right, NULL) && left == right);
}

static bool is_harmless(const struct unsupported *entry, const char *value, const char *directory)
{
	g_auto(GStrv) values = g_strsplit(entry->harmless, "|", 0);

	for (char **at = values; *at; at++)
		if (same_value(value, *at))
			return true;
	if (!*value || !entry->is_file)
		return !*value;

	g_autofree char *path = g_canonicalize_filename(value, directory);

	return !g_file_test(path, G_FILE_TEST_EXISTS);
}

static bool handle_unsupported(struct builder *builder, const struct unsupported *entry,
			       const char *value, const struct setting *setting, GError **error)
{
	if (is_harmless(entry, value, setting->directory))
		return true;
	if (entry->refuse)
		return fail(error, "%s %s is not supported, and is not safe to ignore: %s",
			    entry->key, quote(value).text, entry->note);
	if (g_hash_table_add(builder->reported, (char *)entry->key))
		builder_warn(builder, "%s: %s %s is not supported: %s", setting->place, entry->key,
			     quote(value).text, entry->note);
	return true;
}

static bool is_needless(const char *key)
{
	for (size_t i = 0; i < G_N_ELEMENTS(needless); i++)
		if (needless[i][0] == key[0] && g_pattern_match_simple(needless[i], key))
			return true;
	return false;
}

/* A slip in a key that matters is an error. Any other may be from a newer OpenSM. */
static bool handle_unknown_key(struct builder *builder, const char *key,
			       const struct setting *setting, GError **error)
{
	struct guess guess = { key };
	g_autoptr(GError) unknown = NULL;

	for_each_option (row)
		if (row->key)
			guess_consider(&guess, row->key);
	for (size_t i = 0; i < G_N_ELEMENTS(unsupported); i++)
		if (unsupported[i].refuse)
			guess_consider(&guess, unsupported[i].key);
	if (guess.best)
		return fail_unknown(error, "key", &guess);
	if (option_named(key) && option_named(key)->key)
		return fail_unknown(error, "key", &(struct guess){ key, option_named(key)->key });
	if (option_named(key))
		return fail(error, "%s is an option of ibsmd.yaml, not of opensm.conf",
			    quote(key).text);
	if (++builder->unknown_keys > WARNINGS_MAX)
		return fail(error, "more than %u unknown keys; is this an opensm.conf?",
			    WARNINGS_MAX);
	for (size_t i = 0; i < G_N_ELEMENTS(unsupported); i++)
		guess_consider(&guess, unsupported[i].key);
	for (size_t i = 0; i < G_N_ELEMENTS(needless); i++)
		if (!strchr(needless[i], '*'))
			guess_consider(&guess, needless[i]);
	fail_unknown(&unknown, "key", &guess);
	builder_warn(builder, "%s: ignored: %s", setting->place, unknown->message);
	return true;
}

bool set_opensm_key(struct builder *builder, const char *key, const char *value,
		    const struct setting *setting, GError **error)
{
	for_each_option (row) {
		if (!row->key || !g_str_equal(row->key, key))
			continue;
		if ((row->type == &type_by_sl ? set_for_one_sl : builder_set)(builder, row, value,
									      setting, error))
			return true;
		return fail_in(error, key, 0);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(unsupported); i++)
		if (g_str_equal(unsupported[i].key, key))
			return handle_unsupported(builder, &unsupported[i], value, setting, error);
	return is_needless(key) || handle_unknown_key(builder, key, setting, error);
}

static bool parse_line(struct builder *builder, char *line, const struct setting *setting,
		       GError **error)
{
	char *key = next_word(&line);
	size_t length = strspn(key, G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "_-");
	char after = key[length];

	key[length] = '\0'; /* what follows may be a secret */
	if (after == ':')
		return fail(
			error,
			"expected a key, a space and a value; if this is YAML, end the file's name with .yaml");
	if (after == '=' && (strpbrk(key + length + 1, ":;") || strpbrk(line, ":;")))
		return fail(error,
			    "expected a key, a space and a value; a partition file goes after -P");
	if (after || *line == '=')
		return fail(error, "expected a key, a space and a value, at %s", quote(key).text);

	g_autofree char *lower = g_strdelimit(g_ascii_strdown(key, -1), "-", '_');

	return set_opensm_key(builder, lower, same_word(line, "(null)") ? "" : unquote(line),
			      setting, error);
}

bool parse_opensm_conf(struct builder *builder, const char *file, char *text, GError **error)
{
	enum { LINES_MAX = 20000 };
	struct lines lines = { text };
	unsigned count = 0;

	for (char *line; (line = next_line(&lines));) {
		g_autofree char *place = g_strdup_printf("%s:%u", file, lines.number);
		struct setting setting = { FROM_OPENSM_CONF, DIALECT_OPENSM, place,
					   builder->config->provenance->invocation.directory };

		if (++count > LINES_MAX)
			return fail(error, "%s: more than %u settings", place, LINES_MAX);
		if (!parse_line(builder, line, &setting, error))
			return fail_in(error, file, lines.number);
	}
	return !count || count > builder->unknown_keys ||
	       fail(error, "%s; no key in the file is known, so is it an opensm.conf?",
		    (char *)builder->config->warnings->pdata[builder->config->warnings->len - 1]);
}
