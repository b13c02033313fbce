/* The console's commands and the monitor, on the modelled fabric. */
#pragma once

#include <jansson.h>

#include "manager/manager.h"
#include "sim/sim.h"
#include "support/suite.h"

void add_calm_tests(TCase *tests);
void add_command_tests(TCase *tests);
void add_counter_tests(TCase *tests);
void add_doctor_tests(TCase *tests);
void add_history_tests(TCase *tests);
void add_tenant_tests(TCase *tests);
void add_verdict_tests(TCase *tests);
void add_vport_tests(TCase *tests);
void add_job_tests(TCase *tests);
void add_key_tests(TCase *tests);
void add_observer_tests(TCase *tests);
void add_survey_tests(TCase *tests);
void add_inventory_tests(TCase *tests);
void add_reroute_tests(TCase *tests);
void add_slow_job_tests(TCase *tests);

/* The fabric of a test. bring_up() makes it, and the end of the test frees it. */
extern struct sim *sim;
extern struct sim_manager *master;

void bring_up(const char *shape, const char *yaml);
/* Unplugs a cable, and plugs it in again, leaving the manager time for each. */
void bounce(struct sim_port *port);

/*
 * Makes a request, with ' for ", while time runs. The reply is the last line, with the rows under
 * "rows". It lasts to the end of the test.
 */
json_t *ask_as(struct sim_manager *manager, bool may_change, const char *request);
/* As root, of the master. These assert success, or the error's name. */
json_t *ask(const char *format, ...) G_GNUC_PRINTF(1, 2);
json_t *ask_rows(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *ask_in_vain(const char *fault, const char *request);

/* By a path such as "fabric.hosts" or "0.node". */
json_t *at(const json_t *value, const char *path);
/* The first row with this text under the key; NULL if there is none. */
json_t *row_with(const json_t *rows, const char *key, const char *text);

#define text_at(value, path) (json_string_value(at(value, path)) ?: "(none)")
#define number_at(value, path) json_integer_value(at(value, path))
#define assert_has(text, part) ck_assert_msg(strstr(text, part), "no '%s' in '%s'", part, text)
