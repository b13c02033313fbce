/* The `status` command: one screen. */
#include <stdio.h>

#include "console/common/words.h"
#include "views.h"

static void heading(const struct cli *cli, const char *text)
{
	print_toned(cli, TONE_DIM, "%-10s", text);
}

static struct phrase count_at(const json_t *object, const char *key, const char *noun)
{
	return count_text(number_at(object, key), noun, "s");
}

static const json_t *find_master(const json_t *status)
{
	const json_t *managers = json_object_get(status, "managers");

	for (size_t i = 0; i < json_array_size(managers); i++)
		if (g_str_equal(text_at(json_array_get(managers, i), "state"), "master"))
			return json_array_get(managers, i);
	return NULL;
}

static void print_headline(const struct cli *cli, const json_t *status)
{
	const char *state = text_at(status, "state");
	const json_t *master = find_master(status);

	if (flag_at(status, "up"))
		print_toned(cli, TONE_GOOD, "SUBNET UP");
	else if (g_str_equal(state, "master"))
		print_toned(cli, TONE_BAD, "SUBNET NOT UP");
	else if (g_str_equal(state, "observer") && master)
		print_toned(cli, TONE_GOOD, "OBSERVING");
	else
		print_toned(cli, master ? TONE_GOOD : TONE_BAD,
			    master ? "STANDING BY" : "NO MASTER");
	if (master && !flag_at(master, "self"))
		print_toned(cli, TONE_PLAIN, "  the master is %s", text_at(master, "node"));
	else if (*text_at(status, "missing"))
		print_toned(cli, TONE_PLAIN, "  %s", text_at(status, "missing"));
	printf("\n\n");
	heading(cli, "Manager");
	print_toned(cli, TONE_PLAIN, "%s, priority %lld, on %s (%s, LID %lld)\n", state,
		    number_at(status, "priority"), text_at(status, "port"),
		    text_at(status, "port_guid"), number_at(status, "lid"));
	heading(cli, "");
	printf("ibsmd %s, pid %lld, running for %s\n", text_at(status, "version"),
	       number_at(status, "pid"), span_text(number_at(status, "uptime_ms")).text);
}

static void print_peer(const struct cli *cli, const json_t *peer)
{
	const char *replica = text_at(peer, "replica");

	print_toned(cli, TONE_PLAIN, "%s: %s, priority %lld",
		    *text_at(peer, "node") ? text_at(peer, "node") : text_at(peer, "port_guid"),
		    text_at(peer, "state"), number_at(peer, "priority"));
	if (number_at(peer, "lag_records"))
		printf(", %s and %s behind", count_at(peer, "lag_records", "record").text,
		       span_text(number_at(peer, "lag_ms")).text);
	else if (g_str_equal(text_at(peer, "state"), "standby") && !g_str_equal(replica, "none"))
		printf(", %s", g_str_equal(replica, "in-step") ? "in step" : "copying");
	if (!flag_at(peer, "ibsmd"))
		printf(", not an ibsmd");
	if (!g_str_equal(text_at(peer, "trust"), "trusted"))
		print_toned(cli, TONE_WARN, ", %s", text_at(peer, "trust"));
	if (flag_at(peer, "config_differs"))
		print_toned(cli, TONE_WARN, ", its files differ");
	putchar('\n');
}

static void print_peers(const struct cli *cli, const json_t *managers)
{
	heading(cli, "Others");
	if (json_array_size(managers) <= 1)
		puts("no standby");
	for (size_t i = 1; i < json_array_size(managers); i++) {
		if (i > 1)
			heading(cli, "");
		print_peer(cli, json_array_get(managers, i));
	}
}

static void print_fabric(const struct cli *cli, const json_t *fabric)
{
	json_t *problems = json_object_get(fabric, "problems"), *count;
	const char *health, *opening = "links: ";

	heading(cli, "Fabric");
	printf("%s, %s, ", count_text(number_at(fabric, "switches"), "switch", "es").text,
	       count_at(fabric, "hosts", "host").text);
	if (number_at(fabric, "routers"))
		printf("%s, ", count_at(fabric, "routers", "router").text);
	if (number_at(fabric, "helpers"))
		printf("%s, ", count_at(fabric, "helpers", "SHARP node").text);
	printf("%s", count_at(fabric, "links", "link").text);
	if (number_at(fabric, "absent"))
		print_toned(cli, TONE_WARN, "; %s absent", count_at(fabric, "absent", "node").text);
	putchar('\n');
	if (!json_object_size(problems))
		return;
	heading(cli, "");
	json_object_foreach (problems, health, count) {
		printf("%s", opening);
		print_toned(cli, tone_of(health), "%lld %s", json_integer_value(count), health);
		opening = ", ";
	}
	puts("; see `ibsmctl doctor`");
}

static void print_routing(const struct cli *cli, const json_t *routing)
{
	heading(cli, "Routing");
	if (!*text_at(routing, "engine")) {
		print_toned(cli, TONE_PLAIN, "%s: no routes yet\n", text_at(routing, "asked"));
		return;
	}
	print_toned(cli, TONE_PLAIN, "%s (asked for %s) on %s; %s\n", text_at(routing, "engine"),
		    text_at(routing, "asked"), count_at(routing, "lanes", "VL").text,
		    text_at(routing, "structure"));
	heading(cli, "");
	print_toned(cli, TONE_PLAIN, "%s\n", text_at(routing, "reason"));

	const json_t *adaptive = json_object_get(routing, "adaptive");

	if (!adaptive)
		return;
	heading(cli, "Adaptive");
	print_toned(cli, TONE_PLAIN, "on at %s; %s\n",
		    count_text(number_at(adaptive, "switches"), "switch", "es").text,
		    text_at(adaptive, "reason"));
}

static void print_observer(const struct cli *cli, const json_t *observer)
{
	long long lost = number_at(observer, "lost_routes");
	bool loop = flag_at(observer, "credit_loop");

	heading(cli, "Tables");
	if (!flag_at(observer, "audited") || *text_at(observer, "obstacle"))
		print_toned(cli, TONE_WARN, "not judged: %s\n",
			    *text_at(observer, "obstacle") ? text_at(observer, "obstacle") :
							     "they are still being read");
	else
		print_toned(cli, lost || loop ? TONE_BAD : TONE_PLAIN, "%s, %s credit loop%s\n",
			    count_text(lost, "lost route", "s").text, loop ? "a" : "no",
			    flag_at(observer, "current") ? "; see `ibsmctl audit`" :
							   "; being read again");
	heading(cli, "Polling");
	if (number_at(observer, "cables_ms"))
		printf("every cable within %s, all else within %s; ",
		       span_text(number_at(observer, "cables_ms")).text,
		       span_text(number_at(observer, "all_ms")).text);
	printf("at most %s a second\n", count_at(observer, "smps_per_second", "SMP").text);
}

static void print_work(const struct cli *cli, const json_t *status)
{
	const json_t *sweeps = json_object_get(status, "sweeps"),
		     *sa = json_object_get(status, "sa");
	const json_t *mads = json_object_get(status, "mads"),
		     *poll = json_object_get(status, "counters");

	heading(cli, "Sweeps");
	printf("%s, %s, %s moved; the last sweep took %.1f ms%s\n",
	       count_at(sweeps, "rounds", "sweep").text, count_at(sweeps, "repairs", "repair").text,
	       count_at(sweeps, "routes_moved", "route").text,
	       (double)number_at(sweeps, "last_round_us") / 1000,
	       flag_at(sweeps, "busy") ? "; one is running" : "");
	heading(cli, "MADs");
	printf("%s, %s, %s, %s\n", count_at(mads, "smp_gets", "Get").text,
	       count_at(mads, "smp_sets", "Set").text,
	       count_text(number_at(mads, "retries"), "resent", "").text,
	       count_at(mads, "timeouts", "timeout").text);
	if (!flag_at(sa, "serving"))
		return;
	heading(cli, "SA");
	printf("%s, %s; %s with %s, %s, %s\n", count_at(sa, "requests", "request").text,
	       count_text(number_at(sa, "refusals"), "refused", "").text,
	       count_at(sa, "groups", "group").text, count_at(sa, "members", "member").text,
	       count_at(sa, "services", "service").text,
	       count_at(sa, "subscriptions", "subscription").text);
	heading(cli, "Counters");
	if (number_at(poll, "interval_ms"))
		printf("read every %s\n", span_text(number_at(poll, "interval_ms")).text);
	else
		puts("not polled");
}

static void print_warning(const struct cli *cli, bool applies, const char *text, const char *detail)
{
	if (applies) {
		print_toned(cli, TONE_WARN, "%-10s", "Warning");
		print_toned(cli, TONE_PLAIN, "%s%s\n", text, detail);
	}
}

static void print_warnings(const struct cli *cli, const json_t *status)
{
	const json_t *absent = json_object_get(status, "absent_members");
	const json_t *first = json_object_get(absent, "first");
	const char *reload = text_at(status, "reload_error"),
		   *store = text_at(status, "store_error");

	print_warning(cli, *reload, "the last reload was refused: ", reload);
	print_warning(cli, *store, "state is not being saved: ", store);
	print_warning(cli, flag_at(status, "config_differs"),
		      "this manager's files differ from the policy in force", "");
	print_warning(cli, flag_at(json_object_get(status, "sweeps"), "paused"),
		      "sweeps are off; `ibsmctl sweep on` resumes them", "");
	for (size_t i = 0; i < json_array_size(first); i++) {
		g_autofree char *text =
			g_strdup_printf("%s is not on the fabric, but is in partition ",
					text_at(json_array_get(first, i), "port_guid"));

		print_warning(cli, true, text, text_at(json_array_get(first, i), "partition"));
	}

	uint64_t more = number_at(absent, "count") - json_array_size(first);

	print_warning(cli, more, count_text(more, "more member", "s").text,
		      " likewise; see `ibsmctl partitions`");
}

static void print_status(const struct cli *cli, const json_t *status)
{
	print_headline(cli, status);
	print_peers(cli, json_object_get(status, "managers"));
	print_fabric(cli, json_object_get(status, "fabric"));
	if (json_is_object(json_object_get(status, "observer")))
		print_observer(cli, json_object_get(status, "observer"));
	else
		print_routing(cli, json_object_get(status, "routing"));
	print_work(cli, status);
	print_warnings(cli, status);
}

int show_status(struct cli *cli, json_t *request, GError **error)
{
	json_auto_t *status = print_result(cli, request, print_status, error);
	bool stands_by = find_master(status) && !flag_at(find_master(status), "self");

	return flag_at(status, "up") || stands_by ? EXIT_FINE : EXIT_UNHEALTHY;
}
