/* The options of congestion control and of routers, in both dialects. */
#include "site.h"

#define CONF                                                                                                  \
	"cc_sw_cong_setting_control_map 0x15\n"                                                               \
	"cc_sw_cong_setting_victim_mask 0x800000000000000000000000000000000000000000000000000000000000010E\n" \
	"cc_sw_cong_setting_threshold 0x0F\n"                                                                 \
	"cc_sw_cong_setting_credit_starvation_return_delay 0:0\n"                                             \
	"cc_sw_cong_setting_marking_rate 10\n"                                                                \
	"cc_ca_cong_setting_port_control 0x0001\n"                                                            \
	"cc_ca_cong_setting_control_map 0xffff\n"                                                             \
	"cc_ca_cong_setting_ccti_timer 0 150\n"                                                               \
	"cc_ca_cong_setting_ccti_timer 3\t75\n"                                                               \
	"cc_ca_cong_setting_ccti_min 0 0\n"                                                                   \
	"cc_cct 0:0,1:2,3:16383\n"                                                                            \
	"cc_max_outstanding_mads 500\n"

START_TEST(both_dialects_say_the_same)
{
	site_write("c", "congestion_control TRUE\nprefix_routes_file r\n" CONF);
	site_write("r", "# to the east\nFEC0000000000002\t0x00000000000000a1 # first\r\n\n* *\n");

	const struct config *config = site_load("-F c");
	const struct config *yaml = from_yaml(
		"prefix_routes: [0xfec0000000000002 a1, any any]\n"
		"congestion_control:\n"
		"  switches: {victim_ports: [1-3, 8, 255], threshold: 15, marking_rate: 10}\n"
		"  adapters: {per_sl: true, ccti_timer: '0:150, 3:75', table: ['0:0', '1:2', '3:16383']}");

	assert_same_policy(config->policy, yaml->policy);
	ck_assert_uint_eq(yaml->policy->prefix_routes->len, 2);
	ck_assert_uint_eq(g_bytes_get_size(yaml->policy->congestion.table), 6);
	ck_assert_str_eq(warnings_of(config), "");
	assert_round_trips(config);
}

/* YAML would imply that it is on, and the control maps. */
START_TEST(what_is_off_stays_off_when_converted)
{
	site_write("c", "cc_sw_cong_setting_threshold 3\ncc_ca_cong_setting_ccti_timer 0 9");
	ck_assert(!site_load("-F c")->policy->congestion.enabled);
	assert_round_trips(site_load("-F c"));

	const struct config *on = site_load("-F c --congestion_control --cc_key 0x12");

	ck_assert(on->policy->congestion.enabled && on->cc_key == 0x12);
	ck_assert(!on->policy->congestion.switch_map && !on->policy->congestion.sl_map);
	assert_contains(warnings_of(on), "c:1: has no effect, since the control map leaves it out");
	assert_round_trips(on);
}

static const struct {
	const char *flags, *text, *message;
} mistakes[] = {
	{ "-F c", "cc_sw_cong_setting_victim_mask 0xfg",
	  "c:1: cc_sw_cong_setting_victim_mask: '0xfg' is not a mask" },
	{ "-F c", "cc_sw_cong_setting_threshold 16", "out of range" },
	{ "-F c", "cc_ca_cong_setting_ccti_timer 150", "expected an SL and a value" },
	{ "-F c", "cc_ca_cong_setting_ccti_timer 16 1", "'16' is out of range" },
	{ "-F c", "cc_ca_cong_setting_ccti_min 0 256", "'256' is out of range" },
	{ "-F c", "cc_cct 0:0,4:1", "'4' is out of range" },
	{ "-F c", "cc_cct 0:0,,0:1", "expected SHIFT:MULTIPLIER" },
	{ "-F c", "cc_sw_cong_setting_credit_starvation_return_delay 0:0,0:1", "the most is 1" },
	{ "-F c.yaml", "congestion_control: {switches: {victim_ports: 9-3}}",
	  "'3' is out of range" },
	{ "-F c.yaml", "congestion_control: {adapters: {ccti_timer: [1, 2]}}",
	  "expected SL:VALUE" },
	{ "-F c.yaml", "congestion_control: {switches: {treshold: 1}}", "did you mean" },
	{ "--prefix_routes_file c", "* *\nfec0", "c:2: expected a subnet prefix" },
	{ "--prefix_routes_file c", "fec0:: *", "c:1: 'fec0::' is not a subnet prefix" },
	{ "--prefix_routes_file c", "* 10000000000000000", "is not a port GUID" },
	{ "--prefix_routes_file c --prefix-routes '* *'", "* *", "keep them in one place" },
	{ "--prefix_routes_file nowhere", "", "nowhere" },
};

START_TEST(mistakes_are_named)
{
	site_write("c", mistakes[_i].text);
	site_write("c.yaml", mistakes[_i].text);
	assert_contains(site_refusal(mistakes[_i].flags), mistakes[_i].message);
}

void add_congestion_tests(TCase *tests)
{
	tcase_add_test(tests, both_dialects_say_the_same);
	tcase_add_test(tests, what_is_off_stays_off_when_converted);
	tcase_add_loop_test(tests, mistakes_are_named, 0, G_N_ELEMENTS(mistakes));
}
