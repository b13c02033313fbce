/* The daemon's core on the modelled fabric. */
#pragma once

#include "manager/manager.h"
#include "sim/sim.h"
#include "support/suite.h"
#include "sweep/sweeper.h"

void add_action_tests(TCase *tests);
void add_congestion_tests(TCase *tests);
void add_discovery_tests(TCase *tests);
void add_key_tests(TCase *tests);
void add_lane_tests(TCase *tests);
void add_leftover_tests(TCase *tests);
void add_lid_tests(TCase *tests);
void add_misfit_tests(TCase *tests);
void add_port_state_tests(TCase *tests);
void add_port_key_cable_tests(TCase *tests);
void add_port_key_tests(TCase *tests);
void add_refusal_tests(TCase *tests);
void add_sl_layout_tests(TCase *tests);
void add_table_tests(TCase *tests);
void add_timeout_tests(TCase *tests);

/* A manager on the first host, with the fabric up. */
struct sim_manager *bring_up(struct sim *sim, const char *yaml);
/* A port of the modelled fabric, as the manager knows it. */
struct port *seen(const struct sim_manager *manager, const struct sim_port *port);
const struct sweeper_status *status_of(const struct sim_manager *manager);

#define assert_contains(text, part) \
	ck_assert_msg(strstr(text, part), "\"%s\" lacks \"%s\"", text, part)
