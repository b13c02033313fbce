/* The requests of OpenStack's driver, in the orders in which Neutron makes them. */
#include "api_test.h"

#define NETWORKS "/ufmRestV3/cloudx/Network"
#define PORTS "/ufmRestV3/cloudx/Port"
#define MEMBER "8005 7fff"
#define OUTSIDER "7fff"

enum { NO_GUID = -1 };

static struct server *server;

static const char *network(const char *id, int segment)
{
	return format("{'id':'%s','provider:network_type':'vlan','provider:segmentation_id':%d}",
		      id, segment);
}

/* Of the network "red". */
static const char *port(const char *id, int host, const char *bound_to)
{
	const char *client_id = "ff:00:00:00:00:00:02:00:00:02:c9:00";

	for (int shift = 56; host != NO_GUID && shift >= 0; shift -= 8)
		client_id = format("%s:%02x", client_id,
				   (unsigned)(sim_host(sim, host)->guid >> shift) & 0xff);
	return format("{'id':'%s','network_id':'red','binding:host_id':'%s','extra_dhcp_opts':["
		      "{'opt_name':'%s','opt_value':'%s','ip_version':4}]}",
		      id, bound_to, host == NO_GUID ? "tftp-server" : "client-id", client_id);
}

static void start_with_red(void)
{
	server = start_server(0, api_yaml(TOKEN, "", CLOSED_DEFAULT "priority: 9"));
	expect(202, server, "POST", NETWORKS, network("red", 5));
}

START_TEST(a_port_that_changes_its_guid_loses_the_old_one_also_after_a_takeover)
{
	start_with_red();

	struct server *standby = start_server(5, api_yaml(TOKEN, "", CLOSED_DEFAULT));

	expect(202, standby, "POST", PORTS, port("p", 1, ""));
	ck_assert_str_eq(keys_of(1), MEMBER);
	kill_server(server);
	expect(202, standby, "POST", PORTS, port("p", 2, "node"));
	ck_assert_str_eq(keys_of(1), OUTSIDER);
	ck_assert_str_eq(keys_of(2), MEMBER);
	expect(202, standby, "POST", PORTS, port("p", NO_GUID, ""));
	ck_assert_str_eq(keys_of(2), OUTSIDER);
	ck_assert_uint_eq(ledger_count(standby->scheduler->sm->ledger, LEDGER_NEUTRON), 0);
}

START_TEST(an_update_does_not_bring_an_unbound_port_back)
{
	start_with_red();
	expect(202, server, "PUT", PORTS "/p", port("p", 1, "node"));
	ck_assert_str_eq(keys_of(1), MEMBER);
	expect(202, server, "DELETE", PORTS "/p", port("p", 1, "node"));
	expect(202, server, "PUT", PORTS "/p", port("p", 1, ""));
	ck_assert_str_eq(keys_of(1), OUTSIDER);
}

START_TEST(a_late_deletion_spares_the_port_that_has_the_guid_now)
{
	start_with_red();
	expect(202, server, "POST", PORTS, port("old", 1, "node"));
	expect(202, server, "POST", PORTS, port("new", 1, "node"));
	for (unsigned i = 0; i < 2; i++)
		expect(202, server, "DELETE", PORTS "/old", port("old", 1, "node"));
	ck_assert_str_eq(keys_of(1), MEMBER);
	expect(202, server, "DELETE", PORTS "/new", port("new", 1, "node"));
	ck_assert_str_eq(keys_of(1), OUTSIDER);
}

START_TEST(two_networks_never_share_a_pkey)
{
	start_with_red();
	expect(202, server, "POST", PORTS, port("p", 1, "node"));
	expect(202, server, "PUT", NETWORKS "/red", network("red", 5));
	expect(400, server, "POST", NETWORKS, network("blue", 5));
	expect(400, server, "PUT", NETWORKS "/red", network("red", 6));
	expect(202, server, "DELETE", NETWORKS "/re", NULL);
	ck_assert_str_eq(keys_of(1), MEMBER);
	ck_assert_uint_eq(ledger_count(server->scheduler->sm->ledger, LEDGER_NEUTRON), 2);

	expect(202, server, "DELETE", NETWORKS "/red", network("red", 5));
	ck_assert_str_eq(keys_of(1), OUTSIDER);
	ck_assert_uint_eq(ledger_count(server->scheduler->sm->ledger, LEDGER_NEUTRON), 0);
	expect(202, server, "POST", NETWORKS, network("blue", 5));
	expect(202, server, "DELETE", NETWORKS "/red", network("red", 5));
	expect(200, server, "GET", "/ufmRest/resources/pkeys/5", NULL);
}

START_TEST(an_empty_network_may_change_its_pkey_to_a_free_one)
{
	start_with_red();
	expect(202, server, "POST", NETWORKS, network("blue", 6));
	expect(400, server, "PUT", NETWORKS "/red", network("red", 6));
	expect(200, server, "GET", "/ufmRest/resources/pkeys/5", NULL);
	expect(202, server, "PUT", NETWORKS "/red", network("red", 7));
	expect(404, server, "GET", "/ufmRest/resources/pkeys/5", NULL);
	expect(202, server, "POST", PORTS, port("p", 1, "node"));
	ck_assert_str_eq(keys_of(1), "8007 7fff");
}

START_TEST(a_port_needs_a_known_network)
{
	server = start_server(0, api_yaml(TOKEN, "", CLOSED_DEFAULT));
	assert_has(text_in(expect(400, server, "POST", PORTS, port("p", 1, "node")), "error"),
		   "openstack network set");
	expect(202, server, "PUT", NETWORKS "/red",
	       "{'provider:network_type':'flat','provider:segmentation_id':null}");
	expect(202, server, "POST", PORTS, port("p", 1, "node"));
	ck_assert_str_eq(keys_of(1), OUTSIDER);

	expect(400, server, "POST", NETWORKS, network("a b", 5));
	expect(400, server, "POST", NETWORKS, network("blue", 0x7fff));
	expect(400, server, "POST", NETWORKS, "{'id':'blue','provider:network_type':'vxlan'}");
	expect(400, server, "POST", PORTS,
	       "{'id':'p','network_id':'red','extra_dhcp_opts':[{'opt_name':'61','opt_value':'x'}]}");
	expect(404, server, "GET", "/ufmRestV3/app/jobs/77", NULL);
}

void add_neutron_tests(TCase *tests)
{
	tcase_add_test(tests, a_port_that_changes_its_guid_loses_the_old_one_also_after_a_takeover);
	tcase_add_test(tests, an_update_does_not_bring_an_unbound_port_back);
	tcase_add_test(tests, a_late_deletion_spares_the_port_that_has_the_guid_now);
	tcase_add_test(tests, two_networks_never_share_a_pkey);
	tcase_add_test(tests, an_empty_network_may_change_its_pkey_to_a_free_one);
	tcase_add_test(tests, a_port_needs_a_known_network);
}
