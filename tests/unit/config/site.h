/* A scratch folder that stands for a machine's root and working directory, and shared checks. */
#pragma once

#include "config/builder.h"
#include "support/suite.h"

#define SAMPLES SOURCE_DIR "/tests/unit/config/files/"

#define assert_contains(text, part)                                                        \
	ck_assert_msg(strstr(text, part), "'%s' is not in: %.2000s", (const char *)(part), \
		      (const char *)(text))

/* Paths are relative to the folder, which is made and removed around each test. */
const char *site_path(const char *name);
void site_write(const char *name, const char *text);
/* `flags` is a command line. What these return lasts until the test ends. */
const struct config *site_load(const char *flags);
const char *site_refusal(const char *flags);
const struct config *site_reload(const struct config *running);
const char *site_reload_refusal(const struct config *running);
void site_setenv(const char *name, const char *value);
const struct config *from_yaml(const char *text);
const char *sample(const char *name);
char *keep(char *text);

/* A port's keys, as in "7fff 8010". */
const char *keys_of(const struct config *config, uint64_t guid, unsigned node_type,
		    bool is_manager);
const char *warnings_of(const struct config *config);
void assert_same_policy(const struct policy *a, const struct policy *b);
/* `config convert`, `config show` and the ledger each give it back. */
void assert_round_trips(const struct config *config);

void add_congestion_tests(TCase *tests);
void add_files_tests(TCase *tests);
void add_options_tests(TCase *tests);
void add_partitions_tests(TCase *tests);
void add_qos_tests(TCase *tests);
void add_reference_tests(TCase *tests);
void add_pkeys_sim_tests(TCase *tests);
void add_qos_sim_tests(TCase *tests);
void add_keys_sim_tests(TCase *tests);
