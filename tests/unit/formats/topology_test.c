/* Reading ibnetdiscover's output in all its forms, and making a graph of it. */
#include <string.h>

#include "plan/offline.h"
#include "tests.h"

const char sample_dump[] =
	"#\n# Topology file\n#\n\n"
	"vendid=0x2c9\ndevid=0xd2f0\nsysimgguid=0x100000a1\nswitchguid=0x100000a0(100000a0)\n"
	"Switch\t8 \"S-00000000100000a0\"\t\t# \"left # 1\" enhanced port 0 lid 30 lmc 0\n"
	"[1]\t\"H-0000000020000010\"[2](20000012) \t\t# \"node10 HCA-1\" lid 7 4xFDR10\n"
	"[5]\t\"S-00000000100000b0\"[7]\t\t# \"right\" lid 31 4xNDR\n"
	"[6]\t\"S-00000000100000b0\"[8]\t\t# \"right\" lid 31 2xHDR\n"
	"[8]\t\"H-0000000020000030\"[1](20000031) \t\t# \"Aggregation Node\" lid 9 4xHDR\n\n"
	"switchguid=0x100000b0(100000b0)\n"
	"Switch\t8 \"S-00000000100000b0\"\t\t# \"right\" base port 0 lid 31 lmc 0\n"
	"[1]\t\"H-0000000020000020\"[1](20000021) \t\t# \"node9 \"x\"\" lid 8 4xFDR\n"
	"[2]\t\"R-0000000020000040\"[1](20000041) \t\t# \"router\" lid 10 12xQDR\n"
	"[7]\t\"S-00000000100000a0\"[5]\t\t# \"left # 1\" lid 30 4xNDR\n"
	"[8]\t\"S-00000000100000a0\"[6]\t\t# \"left # 1\" lid 30 2xHDR\n\n"
	"caguid=0x20000010\nCa\t2 \"H-0000000020000010\"\t\t# \"node10 HCA-1\"\n"
	"[2](20000012) \t\"S-00000000100000a0\"[1]\t\t# lid 7 lmc 0 \"left # 1\" lid 30 4xFDR10\n\n"
	"caguid=0x20000020\nCa\t1 \"H-0000000020000020\"\t\t# \"node9 \"x\"\"\n"
	"[1](20000021) \t\"S-00000000100000b0\"[1]\t\t# lid 8 lmc 0 \"right\" lid 31 4xFDR\n\n"
	"caguid=0x20000030\nCa\t1 \"H-0000000020000030\"\t\t# \"Aggregation Node\"\n"
	"[1](20000031) \t\"S-00000000100000a0\"[8]\t\t# lid 9 lmc 0 \"left # 1\" lid 30 4xHDR\n\n"
	"rtguid=0x20000040\nRt\t1 \"R-0000000020000040\"\t\t# \"router\"\n"
	"[1](20000041) \t\"S-00000000100000b0\"[2]\t\t# lid 10 lmc 0 \"right\" lid 31 12xQDR\n";

static struct topology *parse(const char *dump)
{
	g_autoptr(GError) error = NULL;
	struct topology *topology = topology_parse(dump, strlen(dump), "dump", &error);

	ck_assert_msg(topology, "%s", error->message);
	return topology;
}

const struct graph *graph_of(const char *dump, unsigned lmc)
{
	struct topology *topology = parse(dump);
	const struct graph *graph = plan_offline(topology, lmc, NULL);

	ck_assert(graph);
	topology_free(topology);
	return graph;
}

static char *rewritten(const char *dump)
{
	struct topology *topology = parse(dump);
	char *text = topology_text(topology);

	topology_free(topology);
	return text;
}

static char *edited_sample(const char *find, const char *replacement, unsigned limit)
{
	GString *text = g_string_new(sample_dump);

	ck_assert(g_string_replace(text, find, replacement, limit));
	return g_string_free(text, false);
}

static void assert_refused(const char *dump, size_t size, const char *message)
{
	g_autoptr(GError) error = NULL;

	ck_assert_ptr_null(topology_parse(dump, size, "dump", &error));
	assert_contains(error->message, message);
}

static void assert_mode(const struct topology_port *port, unsigned lanes, enum link_speed speed)
{
	ck_assert_uint_eq(port->mode.width, lanes);
	ck_assert_uint_eq(port->mode.speed, speed);
}

START_TEST(reads_nodes_and_cables)
{
	struct topology *topology = parse(sample_dump);
	const struct topology_node *left = topology_find(topology, 0x100000a0);
	const struct topology_node *host = left->ports[1].peer, *right = left->ports[6].peer;

	ck_assert_uint_eq(topology->node_count, 6);
	ck_assert_str_eq(left->name, "left # 1");
	ck_assert(left->enhanced_port0 && !right->enhanced_port0);
	ck_assert_uint_eq(left->device_id, 0xd2f0);
	ck_assert_uint_eq(right->device_id, 0);
	ck_assert_uint_eq(left->system_guid, 0x100000a1);
	ck_assert_uint_eq(left->ports[0].lid, 30);
	ck_assert_uint_eq(left->ports[6].peer_port, 8);
	assert_mode(&left->ports[6], 2, SPEED_HDR);
	assert_mode(&host->ports[2], 4, SPEED_FDR10);
	assert_mode(&right->ports[1], 4, SPEED_FDR);
	ck_assert_uint_eq(host->ports[2].guid, 0x20000012);
	ck_assert_uint_eq(host->ports[2].lid, 7);
	ck_assert_str_eq(right->ports[1].peer->name, "node9 \"x\"");
	ck_assert_int_eq(topology_kind(right->ports[2].peer), END_ROUTER);
	ck_assert_int_eq(topology_kind(left->ports[8].peer), END_HELPER);
	topology_free(topology);
}

START_TEST(reads_what_it_writes)
{
	g_autofree char *once = rewritten(sample_dump);
	g_autofree char *twice = rewritten(once);

	assert_contains(once, "[6]\t\"S-00000000100000b0\"[8]\t\t# \"right\" lid 31 2xHDR\n");
	ck_assert_str_eq(once, twice);
}

static const char *const harmless_edits[][2] = {
	{ "\n", "\r\n" },
	{ "\n", "\r" },
	{ "\n", "  \n\n    " },
	{ "\t", "        " },
	{ "Switch", "\033[01;31m\033[KSwitch\033[m" },
	{ "\t", "\xc2\xa0" },
	{ "#\n# Topology file\n#\n\n", "\xef\xbb\xbf" },
	{ "#\n# Top",
	  "[1] 4711\n[root@head ~]# ibnetdiscover -g\nDR path slid 0; dlid 0; 0,1\n# Top" },
	{ "\"right\" lid 31 12xQDR\n", "\"right\" lid 31 12xQDR\n[root@head ~]# " },
	{ "vendid", "Chassis 1 (guid 0x100000a1)\nHostname: core\n\n# Spine Nodes\nvendid" },
	{ "caguid=0x20000010", "Non-Chassis Nodes\n\ncaguid=0x20000010" },
	{ "=0x100000a1\n", "=0x100000a1\t\t# Chassis 1 (core)\n" },
	{ "[7]", "[7][ext 12]" },
	{ "\n[5]", "\nibwarn: [77] mad_rpc: _do_madrpc failed\nsrc/query_smp.c:197; umad\n[5]" },
	{ "NDR\n", "ndr s=1 w=2 v=4\n" },
	{ "Switch\t8 \"S-00000000100000a0", "SWITCH 8 \"S-00000000100000A0" },
	{ "\"right\" lid 31 4xNDR", "" },
};

START_TEST(ignores_how_the_file_was_saved)
{
	g_autofree char *dump = edited_sample(harmless_edits[_i][0], harmless_edits[_i][1], 0);
	g_autofree char *clean = rewritten(sample_dump);
	g_autofree char *result = rewritten(dump);

	ck_assert_str_eq(result, clean);
}

static const char *const harmful_edits[][3] = {
	{ "Switch\t8", "Switch\t255", "dump:9: a node has 1 to 254 ports" },
	{ "\n[5]", "\n[9]", "dump:11: left # 1 has no port 9" },
	{ "b0\"[7]", "b0\"[70]", "dump:11: right has no port 70" },
	{ "b0\"[7]", "c0\"[7]", "dump:11: left # 1 port 5 leads to a node that is not described" },
	{ "b0\"[7]", "b0\"[8]", "dump:12: right port 8 is cabled to both left # 1 port 5 and" },
	{ "b0\"[7]", "b0\"", "dump:11: expected the far end" },
	{ "# 1\" enh", "\n1\" enh", "dump:9: the description has no closing quote" },
	{ "31 4xNDR", "31\n4xNDR", "dump:12: expected a port of left # 1; was the line above" },
	{ "Switch", "itch", "dump:10: a port with no Switch or Ca line" },
	{ "1 \"H-0000000020000020", "1 \"H-0000000020000010",
	  "dump:27: node 0x0000000020000010 is" },
};

START_TEST(names_the_line_and_the_cause)
{
	g_autofree char *dump = edited_sample(harmful_edits[_i][0], harmful_edits[_i][1], 1);

	assert_refused(dump, strlen(dump), harmful_edits[_i][2]);
}

START_TEST(refuses_what_is_no_dump)
{
	assert_refused(NULL, 0, "dump: no nodes found");
	assert_refused("CA 'mlx5_0'\n", 12, "dump: no nodes found");
	assert_refused("\xff\xfe#\0\n\0", 6, "UTF-16");
}

START_TEST(refuses_too_many_ports)
{
	g_autoptr(GString) dump = g_string_new(NULL);

	for (int i = 0; i <= TOPOLOGY_PORTS_MAX / 254; i++)
		g_string_append_printf(dump, "Switch 254 \"s%d\"\n", i);
	assert_refused(dump->str, dump->len, "more than 2000000 ports");
}

START_TEST(reads_a_list_of_ports)
{
	struct topology *topology = parse(
		"SW     3  2 0x00000000100000a0 4x SDR                                    'it's a'\n"
		"SW     3 36 0x00000000100000a0 4x EDR - CA 5 2 0x0000000020000012 ( 'it's a' - 'n (1)' )\n"
		"CA     5  2 0x0000000020000012 4x EDR - SW 3 36 0x00000000100000a0 ( 'n (1)' - 'it's a' )\n");
	const struct topology_node *sw = topology->nodes[0], *host = sw->ports[36].peer;

	ck_assert(topology->ports_only);
	ck_assert_uint_eq(topology->node_count, 2);
	ck_assert_str_eq(sw->name, "it's a");
	ck_assert_str_eq(host->name, "n (1)");
	ck_assert_ptr_null(sw->ports[2].peer);
	ck_assert_uint_eq(host->ports[2].guid, 0x20000012);
	ck_assert_uint_eq(host->ports[2].lid, 5);
	assert_mode(&sw->ports[36], 4, SPEED_EDR);
	topology_free(topology);
}

START_TEST(fills_in_what_a_simulator_file_leaves_out)
{
	struct topology *topology = parse("Switch 4 \"Switch1\"\n"
					  "[1] \"Hca1\"[1]\n[2] \"Hca1\"[2] # 4xEDR\n"
					  "Hca 2 \"Hca1\" # \"a\x1b[0m\xff\"\n");
	const struct topology_node *host = topology->nodes[1];

	ck_assert_str_eq(topology->nodes[0]->name, "Switch1");
	ck_assert_str_eq(host->name, "a?[0m\xef\xbf\xbd");
	ck_assert_uint_eq(topology->unrated_cables, 1);
	assert_mode(&host->ports[1], 4, SPEED_EDR);
	ck_assert_uint_ne(host->ports[1].guid, host->ports[2].guid);
	topology_free(topology);
}

/* The switches come last, and fill the gap below the first aligned range. */
START_TEST(numbers_hosts_by_leaf_and_then_switches)
{
	static const char *const order[] = { "left # 1",     "right",	    "Aggregation Node",
					     "node10 HCA-1", "node9 \"x\"", "router" };
	static const unsigned lids[] = { 1, 2, 4, 8, 12, 16 };
	const struct graph *graph = graph_of(sample_dump, 2);

	ck_assert_uint_eq(graph->end_count, 6);
	for (unsigned e = 0; e < graph->end_count; e++) {
		ck_assert_str_eq(graph->ends[e].name, order[e]);
		ck_assert_uint_eq(graph->ends[e].lid, lids[e]);
	}
	ck_assert_int_eq(graph_port(graph, 0, 6)->peer, 1);
	ck_assert_uint_eq(graph_port(graph, 0, 6)->peer_port, 8);
	ck_assert_int_eq(graph_port(graph, 1, 2)->end, 5);
	graph_unref(graph);
}

START_TEST(keeps_the_piece_with_most_hosts)
{
	const struct graph *graph =
		graph_of("Switch 4 \"a\"\n[1] \"b\"[1]\nSwitch 4 \"b\"\n"
			 "Switch 4 \"c\"\n[1] \"h\"[1]\n[2] \"c\"[3]\nCa 1 \"h\"\n",
			 0);

	ck_assert_uint_eq(graph->switch_count, 1);
	ck_assert_uint_eq(graph->end_count, 2);
	ck_assert_int_eq(graph_port(graph, 0, 2)->peer, GRAPH_NONE);
	graph_unref(graph);
}

START_TEST(makes_a_graph_of_two_hosts)
{
	const struct graph *graph = graph_of("Ca 1 \"a\"\n[1] \"b\"[1]\nCa 1 \"b\"\n", 0);

	ck_assert_uint_eq(graph->end_count, 2);
	ck_assert_int_eq(graph->ends[1].sw, GRAPH_NONE);
	graph_unref(graph);
}

START_TEST(says_when_the_lids_run_out)
{
	g_autoptr(GString) dump = g_string_new(NULL);
	g_autoptr(GError) error = NULL;

	for (int i = 0; i < 192; i++)
		g_string_append_printf(dump, "Ca 2 \"h%d\"\n[1] \"h%d\"[2]\n", i, i);

	struct topology *topology = parse(dump->str);
	const struct graph *graph = plan_offline(topology, 6, NULL);

	ck_assert(graph);
	graph_unref(graph);
	ck_assert(!plan_offline(topology, 7, &error));
	assert_contains(error->message, "LMC 7");
	topology_free(topology);
}

START_TEST(tells_the_chips_of_a_director_apart)
{
	g_autofree char *dump = edited_sample("switchguid=0x100000b0", "switchguid=0x100000a0", 1);
	g_autofree char *text = rewritten(dump), *expected = rewritten(sample_dump);

	ck_assert_str_eq(text, expected);
}

#define LEAF_END \
	"{ SW Ports:03 SystemGUID:a0 NodeGUID:a0 PortGUID:a0 VenID:000002C9 DevID:D2F00000 Rev:A1 {leaf {1}} LID:0013 PN:0"
#define HOST_END(n)                                                      \
	"{ CA-SM Ports:01 SystemGUID:" n "0 NodeGUID:" n "0 PortGUID:" n \
	"1 VenID:0002C9 DevID:1017 Rev:A1 {h" n " \"x\"} LID:000" n " PN:01 }"

/* One fabric, in each form of a list. */
static const char *const lists[] = {
	"SW 19 1 0xa0 4x FDR10 - CA 1 1 0x11 ( 'leaf {1}' - 'h1 \"x\"' )\n"
	"SW 19 2 0xa0 2x HDR - CA 2 1 0x21 ( 'leaf {1}' - 'h2 \"x\"' )\n"
	"SW 19 3 0xa0 4x SDR 'leaf {1}'\n",

	"$ iblinkinfo\nSwitch: 0xa0 leaf {1}:\n"
	" 19 1[  ] ==( 4X 10.0 Gbps (FDR10) Active/ LinkUp)==> 1 1[  ] \"h1 \"x\"\" ( )\n"
	" 19 2[ 7] ==( 2X 53.125 Gbps Active/ LinkUp)==> 2 1[  ] \"h2 \"x\"\" (Could be FDR10)\n"
	" 19 3[  ] ==( Down/ Polling)==> [  ] \"\" ( )\n"
	"CA: h1 \"x\":\n 0x11 1 1[  ] ==( 4X 10.0 Gbps (FDR10) Active/ LinkUp)==> 19 1[  ] \"leaf {1}\" ( )\n"
	"CA: h2 \"x\":\n 0x21 2 1[  ] ==( 2X 53.125 Gbps Active/ LinkUp)==> 19 2[  ] \"leaf {1}\" ( )\n",

	"0xa0 \"  leaf {1}\" 19 1[  ] ==( 4X 10.0 Gbps (FDR10) Active/ LinkUp)==> 0x11 1 1[  ] \"h1\" ( )\n"
	"0xa0 \"  leaf {1}\" 19 2[  ] ==( 2X 53.125 Gbps Active/ LinkUp)==> 0x21 2 1[  ] \"h2\" ( )\n"
	"0xa0 \"  leaf {1}\" 19 3[  ] ==( Down/ Polling)==> [  ] \"\" ( )\n"
	"0x11 \" h1 \"x\"\" 1 1[  ] ==( 4X 10.0 Gbps (FDR10) Active/ LinkUp)==> 0xa0 19 1[  ] \"leaf {1}\" ( )\n"
	"0x21 \" h2 \"x\"\" 2 1[  ] ==( 2X 53.125 Gbps Active/ LinkUp)==> 0xa0 19 2[  ] \"leaf {1}\" ( )\n",

	LEAF_END "1 } " HOST_END("1") " PHY=4x LOG=ACT SPD=FDR10\n" LEAF_END
				      "2 } " HOST_END("2") " PHY=2x LOG=ACT SPD=50\n",
};

/* Each with blanks, and with no-break spaces. */
START_TEST(reads_every_form_of_a_list)
{
	g_autoptr(GString) text = g_string_new(lists[_i / 2]);

	g_string_replace(text, " ", _i % 2 ? "\xc2\xa0" : " ", 0);

	struct topology *topology = parse(text->str);
	const struct topology_node *leaf = topology_find(topology, 0xa0);
	const struct topology_port *ports = leaf->ports;

	ck_assert(topology->node_count == 3 && leaf->type == NODE_SWITCH && leaf->port_count == 3);
	ck_assert_str_eq(leaf->name, "leaf {1}");
	ck_assert(ports[0].lid == 19 && !ports[1].guid && !ports[3].peer);
	ck_assert(ports[1].mode.width == 4 && ports[1].mode.speed == SPEED_FDR10);
	ck_assert(ports[2].mode.width == 2 && ports[2].mode.speed == SPEED_HDR);
	ck_assert_str_eq(ports[2].peer->name, "h2 \"x\"");
	ck_assert(ports[2].peer->type == NODE_CA && ports[2].peer->ports[1].guid == 0x21);
	topology_free(topology);
}

START_TEST(refuses_a_list_that_is_wrapped_or_has_no_lids)
{
	static const struct {
		unsigned list;
		const char *find, *replacement, *message;
	} edits[] = {
		{ 1, "LinkUp)==> 1", "LinkUp)==>\n1", "dump:3: expected the far end" },
		{ 1, "0x11 1 1", "0x11 0 1", "use `iblinkinfo -l`" },
		{ 1, "0x11 1 1", "0x11 19 1", "use `iblinkinfo -l`" },
		{ 1, "Switch: 0xa0", "", "dump:3: a port with no Switch or CA line" },
		{ 3, " VenID", "\nVenID", "dump:1: expected two ends" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(edits); i++) {
		g_autoptr(GString) text = g_string_new(lists[edits[i].list]);

		g_string_replace(text, edits[i].find, edits[i].replacement, 1);
		assert_refused(text->str, text->len, edits[i].message);
	}
}

void add_topology_tests(TCase *tests)
{
	tcase_add_test(tests, reads_nodes_and_cables);
	tcase_add_test(tests, reads_what_it_writes);
	tcase_add_loop_test(tests, ignores_how_the_file_was_saved, 0, G_N_ELEMENTS(harmless_edits));
	tcase_add_loop_test(tests, names_the_line_and_the_cause, 0, G_N_ELEMENTS(harmful_edits));
	tcase_add_test(tests, refuses_what_is_no_dump);
	tcase_add_test(tests, refuses_too_many_ports);
	tcase_add_test(tests, reads_a_list_of_ports);
	tcase_add_test(tests, tells_the_chips_of_a_director_apart);
	tcase_add_loop_test(tests, reads_every_form_of_a_list, 0, 2 * G_N_ELEMENTS(lists));
	tcase_add_test(tests, refuses_a_list_that_is_wrapped_or_has_no_lids);
	tcase_add_test(tests, fills_in_what_a_simulator_file_leaves_out);
	tcase_add_test(tests, numbers_hosts_by_leaf_and_then_switches);
	tcase_add_test(tests, keeps_the_piece_with_most_hosts);
	tcase_add_test(tests, makes_a_graph_of_two_hosts);
	tcase_add_test(tests, says_when_the_lids_run_out);
}
