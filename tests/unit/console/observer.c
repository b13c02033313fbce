/* An observer beside a master. */
#include <infiniband/mad.h>

#include "console_test.h"
#include "sweep/watch.h"

enum { INTERVAL_MS = 10000 };

static struct sim_manager *observer;

static json_t *look(const char *request)
{
	json_t *reply = ask_as(observer, true, request);

	ck_assert_msg(json_is_true(at(reply, "ok")), "%s: %s", request, text_at(reply, "message"));
	return json_array_size(at(reply, "rows")) ? at(reply, "rows") : at(reply, "result");
}

static json_t *finding(const char *kind)
{
	return row_with(look("{'command':'doctor'}"), "kind", kind);
}

static bool is_current(void)
{
	return sweeper_watch_status(observer->manager->sweeper)->current;
}

static bool only_gets_leave(void *arg, struct sim_port *from, struct sim_port *to,
			    const uint8_t *mad)
{
	unsigned method = wire_get(mad, MAD_METHOD);

	ck_assert_msg(from != observer->port || method != METHOD_SET, "a Set of class %#x",
		      (unsigned)wire_get(mad, MAD_CLASS));
	return true;
}

static void observe(const char *shape, const char *yaml)
{
	g_autofree char *all = g_strconcat("observe: true\npriority: 15\n", yaml, NULL);

	bring_up(shape, "");
	observer = sim_start_with_state(sim_host(sim, 1), all);
	sim->tap = only_gets_leave;
	ck_assert(sim_wait(sim, 300000, is_current()));
}

#define assert_noticed(type, count) \
	ck_assert(sim_wait(sim, INTERVAL_MS, sim_events(observer, type) == (count)))

START_TEST(an_observer_is_no_manager)
{
	observe("ft2:4,2,3", "");
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'sms'}")), 1);
	ck_assert_str_eq(text_at(look("{'command':'sms'}"), "1.state"), "master");
	ck_assert_str_eq(text_at(look("{'command':'status'}"), "state"), "observer");
	ck_assert_uint_eq(json_array_size(look("{'command':'doctor'}")), 0);
	assert_has(text_at(ask_as(observer, true, "{'command':'rebalance'}"), "message"),
		   "only observes");
	sim_kill(master);
	sim_run(sim, 120000);
	ck_assert_ptr_null(sim_master(sim));
	ck_assert(finding("no_master"));
	ck_assert_uint_eq(observer->counts.sets, 0);
}
END_TEST

static void note_outcome(void *owner, void *subject, enum mad_outcome outcome,
			 const struct mad_message *response)
{
	*(enum mad_outcome *)subject = outcome;
}

START_TEST(the_engine_refuses_all_but_gets)
{
	static const uint8_t classes[] = { CLASS_SMP_LID, CLASS_SA, CLASS_PERFORMANCE };
	enum mad_outcome outcome = MAD_OK;
	uint8_t mad[MAD_SIZE];

	observe("ft2:2,2,2", "");

	struct mad_engine *engine = observer->manager->sm.mad;
	struct mad_address to = { .lid = master->port->lid };

	sim_sa_mad(mad, METHOD_SET, ATTR_SM_INFO, 0, NULL, 0);
	wire_set(mad, MAD_CLASS, classes[_i]);
	mad_engine_lease(engine, UINT64_MAX);
	mad_request(engine, &to, mad, 100, 0, note_outcome, NULL, &outcome);
	mad_answer(engine, &to, mad, MAD_SIZE);
	sim_run(sim, 1000);
	ck_assert_int_eq(outcome, MAD_CANCELLED);
}
END_TEST

/* The index moves each fault to another moment of the round. */
START_TEST(changes_are_noticed_within_the_interval)
{
	observe("ft2:4,2,3", "");

	struct sim_port *trunk = sim_port(sim, "s2", 4), *host = sim_host(sim, 7);

	sim_run(sim, _i * 1700ULL);
	sim_unplug(trunk);
	assert_noticed("link_down", 1);
	assert_has(text_at(finding("lost_link"), "place"), "s2 port 4");
	sim_run(sim, 2000);
	ck_assert(row_with(look("{'command':'doctor','hosts':'h[0-11]'}"), "kind", "lost_link"));
	sim_replug(trunk);
	assert_noticed("link_up", 1);
	sim_unplug(host);
	assert_noticed("link_down", 2);
	sim_replug(host);
	assert_noticed("link_up", 2);
	sim_degrade(sim_port(sim, "s1", 5), (struct link_mode){ .width = 1, .speed = SPEED_SDR });
	assert_noticed("link_degraded", 1);
	sim_power(sim_node(sim, _i % 2 ? "s4" : "s5"), false);
	assert_noticed("switch_down", 1);
	sim_power(sim_node(sim, _i % 2 ? "s4" : "s5"), true);
	assert_noticed("switch_up", 1);
	sim_rename(host->node, "renamed");
	sim_run(sim, 3 * INTERVAL_MS);
	ck_assert(is_current());
	ck_assert(json_is_true(at(look("{'command':'path','from':'h2','to':'renamed'}"), "found")));
	ck_assert_uint_eq(sim_events(observer, "credit_loop"), 0);
	ck_assert(!finding("black_hole") && !finding("stuck_port"));
}
END_TEST

START_TEST(swapped_cables_are_noticed)
{
	observe("ft2:4,2,3", "");

	struct sim_port *a = sim_port(sim, "s2", 4), *b = sim_port(sim, "s3", 5);
	struct sim_port *far_a = a->peer, *far_b = b->peer;

	sim_freeze(observer);
	sim_unplug(a);
	sim_unplug(b);
	sim_plug(a, far_b);
	sim_plug(b, far_a);
	sim_assert_settles(sim);
	sim_thaw(observer);
	sim_run(sim, 2 * INTERVAL_MS);
	ck_assert_str_eq(text_at(look("{'command':'links','node':'s2','port':4}"), "0.peer"),
			 far_b->node->name);
	ck_assert(is_current() && !finding("black_hole"));
}
END_TEST

/* h11 is on s3, whose uplinks are ports 4 and 5; each leaf has three hosts. */
static const struct {
	const char *sw;
	uint8_t entry;
	unsigned lost;
	const char *text;
} holes[] = {
	{ "s0", NO_ROUTE, 3, "s0 has no route to h11" },
	{ "s0", 200, 3, "to port 200, which has no Active link" },
	{ "s0", 0, 3, "to port 0, which leads to another node" },
	{ "s3", 1, 11, "to port 1, which leads to another node" },
	{ "s3", 4, 11, "leads in a circle" },
};

START_TEST(black_holes_are_named_and_crash_nothing)
{
	observe("ft2:4,2,3", "");

	uint8_t *entry = &sim_node(sim, holes[_i].sw)->lft[sim_host(sim, 11)->lid], right = *entry;

	*entry = holes[_i].entry;
	ck_assert(sim_wait(sim, INTERVAL_MS + 2000, sim_events(observer, "black_hole")));
	assert_has(text_at(finding("black_hole"), "problem"), holes[_i].text);

	json_t *audit = look("{'command':'audit'}");

	ck_assert_int_eq(number_at(audit, "lost_routes"), holes[_i].lost);
	ck_assert(json_is_null(at(audit, "credit_loop")));
	ck_assert_int_ge(number_at(audit, "takeover.routes_moved"), 1);
	ck_assert(json_is_false(at(look("{'command':'path','from':'h0','to':'h11'}"), "found")));
	look("{'command':'job-start','job':'a','hosts':'h[0-11]'}");
	ck_assert_int_eq(number_at(look("{'command':'jobs'}"), "0.hosts"), 12);
	look("{'command':'balance'}");
	*entry = right;
	ck_assert(sim_wait(sim, INTERVAL_MS + 2000, sim_events(observer, "tables_sound")));
	ck_assert_int_eq(number_at(look("{'command':'audit'}"), "takeover.routes_moved"), 0);
}
END_TEST

START_TEST(entries_above_the_top_forward_nothing)
{
	observe("ft2:4,2,3", "");
	sim_kill(master);
	sim_node(sim, "s2")->linear_top = 2;
	ck_assert(sim_wait(sim, INTERVAL_MS + 2000, sim_events(observer, "black_hole")));
	assert_has(sim_last_event(observer, "black_hole"), "s2 has no route");
}
END_TEST

START_TEST(counters_are_read_and_never_cleared)
{
	observe("ft2:2,2,2", "");
	sim_kill(master);
	sim_count(sim_port(sim, "s0", 3), IB_PC_ERR_SYM_F, 65535);
	look("{'command':'counters-poll'}");
	ck_assert_int_eq(number_at(look("{'command':'counters','node':'s0','port':3}"), "0.errors"),
			 65535);
	look("{'command':'counters-clear'}");
	sim_count(sim_port(sim, "s0", 3), IB_PC_ERR_RCV_F, 500);
	look("{'command':'counters-poll'}");
	ck_assert_uint_eq(sim_events(observer, "port_errors"), 1);
}
END_TEST

START_TEST(no_second_exceeds_the_rate)
{
	enum { RATE = 100, STEPS = 100 };
	uint64_t gets[STEPS] = { 0 }, most = 0;

	bring_up("ft2:8,4,4", "");
	sim->conditions.loss_percent = _i * 5;
	observer =
		sim_start(sim_host(sim, 1), "observe: true\nobserve_rate: 100\nsweep_interval: 1s");
	for (unsigned step = 0; step < 60 * STEPS; step++) {
		sim_run(sim, 1000 / STEPS);
		most = MAX(most, observer->counts.gets - gets[step % STEPS]);
		gets[step % STEPS] = observer->counts.gets;
	}
	ck_assert_uint_le(most, RATE);
	ck_assert_uint_ge(most, RATE * 9 / 10);
	ck_assert_uint_eq(sim_events(observer, "observer_slow"), 1);
	ck_assert(sweeper_watch_status(observer->manager->sweeper)->audit);
}
END_TEST

static void cause_a_fault(void)
{
	struct sim_node *sw = sim->switches->pdata[sim_random(sim, sim->switches->len)];
	struct sim_port *port = &sw->ports[1 + sim_random(sim, sw->spec.port_count)];

	if (!sim_random(sim, 5))
		sim_power(sw, sw->off);
	else if (port->peer)
		sim_unplug(port);
	else if (port->last_peer && !port->last_peer->peer)
		sim_replug(port);
}

/* Its own cable and switch fail too. In the end it must see what the master sees. */
START_TEST(it_ends_up_right_after_random_faults)
{
	static const char *const kinds[] = { "black_hole", "credit_loop", "stuck_port",
					     "tables_unread", "no_master" };

	observe(_i % 2 ? "ft3:4" : "torus:3,3,1,1", "");
	sim_run(sim, _i * 333ULL);
	for (int i = 0; i < _i; i++)
		sim_random(sim, 2);
	sim->conditions.loss_percent = _i % 3;
	for (unsigned i = 0; i < 30; i++) {
		cause_a_fault();
		sim_run(sim, sim_random(sim, 4) ? sim_random(sim, 300) : sim_random(sim, 15000));
		ask_as(observer, true, i % 10 ? "{'command':'doctor'}" : "{'command':'audit'}");
	}
	sim->conditions.loss_percent = 0;
	for_each_pointer (struct sim_node, sw, sim->switches) {
		if (sw->off)
			sim_power(sw, true);
		for (struct sim_port *port = sw->ports + 1; port <= sw->ports + sw->spec.port_count;
		     port++)
			if (!port->peer && port->last_peer)
				sim_replug(port);
	}
	sim_assert_settles(sim);
	sim_run(sim, 3 * INTERVAL_MS);
	ck_assert(sim_wait(sim, INTERVAL_MS, is_current()));
	ck_assert_int_eq(number_at(look("{'command':'status'}"), "fabric.links"),
			 number_at(ask("{'command':'status'}"), "fabric.links"));
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		ck_assert_msg(!finding(kinds[i]), "%s: %s", text_at(finding(kinds[i]), "problem"),
			      text_at(finding(kinds[i]), "evidence"));
	ck_assert_uint_eq(observer->counts.sets, 0);
}
END_TEST

void add_observer_tests(TCase *tests)
{
	int first = 1, last = 6;

	sim_seeds(&first, &last);
	tcase_add_loop_test(tests, it_ends_up_right_after_random_faults, first, last + 1);
	tcase_add_test(tests, an_observer_is_no_manager);
	tcase_add_loop_test(tests, the_engine_refuses_all_but_gets, 0, 3);
	tcase_add_loop_test(tests, changes_are_noticed_within_the_interval, 0, 6);
	tcase_add_test(tests, swapped_cables_are_noticed);
	tcase_add_loop_test(tests, black_holes_are_named_and_crash_nothing, 0, G_N_ELEMENTS(holes));
	tcase_add_test(tests, entries_above_the_top_forward_nothing);
	tcase_add_test(tests, counters_are_read_and_never_cleared);
	tcase_add_loop_test(tests, no_second_exceeds_the_rate, 0, 2);
}
