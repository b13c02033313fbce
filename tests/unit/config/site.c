#include "site.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

#include "config/codec.h"
#include "config/show.h"

static struct {
	char *root;
	char **environment;
	GPtrArray *texts, *configs;
} site;

static void unref_config(void *config)
{
	config_unref(config);
}

static void set_up(void)
{
	site.root = g_dir_make_tmp("ibsmd-config-XXXXXX", NULL);
	site.texts = g_ptr_array_new_with_free_func(g_free);
	site.configs = g_ptr_array_new_with_free_func(unref_config);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
	return remove(path);
}

static void tear_down(void)
{
	nftw(site.root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	g_free(site.root);
	g_clear_pointer(&site.environment, g_strfreev);
	g_ptr_array_unref(site.texts);
	g_ptr_array_unref(site.configs);
}

char *keep(char *text)
{
	g_ptr_array_add(site.texts, text);
	return text;
}

const char *site_path(const char *name)
{
	return keep(g_build_filename(site.root, name, NULL));
}

void site_write(const char *name, const char *text)
{
	g_mkdir_with_parents(keep(g_path_get_dirname(site_path(name))), 0700);
	ck_assert(g_file_set_contents_full(site_path(name), text, -1, G_FILE_SET_CONTENTS_NONE,
					   0600, NULL) &&
		  !truncate(site_path(name), (off_t)strlen(text)));
}

void site_setenv(const char *name, const char *value)
{
	site.environment = g_environ_setenv(site.environment, name, value, true);
}

const char *sample(const char *name)
{
	char *text;

	ck_assert(g_file_get_contents(keep(g_strconcat(SAMPLES, name, NULL)), &text, NULL, NULL));
	return keep(text);
}

static const struct config *invoke(const char *flags, GError **error)
{
	g_auto(GStrv) argv = NULL;

	ck_assert(g_shell_parse_argv(keep(g_strconcat("ibsmd ", flags, NULL)), NULL, &argv, NULL));
	return config_invoke(&(struct invocation){ argv, site.environment, site.root, site.root },
			     error);
}

static const struct config *accepted(const struct config *config, GError **error)
{
	ck_assert_msg(config, "%s", *error ? (*error)->message : "no cause");
	g_ptr_array_add(site.configs, (void *)config);
	return config;
}

/* The message, with paths relative to the folder. */
static const char *refused(const struct config *config, GError **error)
{
	ck_assert_msg(!config, "it was accepted");

	GString *text = g_string_new((*error)->message);

	g_string_replace(text, keep(g_strconcat(site.root, "/", NULL)), "", 0);
	g_clear_error(error);
	return keep(g_string_free(text, false));
}

const struct config *site_load(const char *flags)
{
	GError *error = NULL;

	return accepted(invoke(flags, &error), &error);
}

const char *site_refusal(const char *flags)
{
	GError *error = NULL;

	return refused(invoke(flags, &error), &error);
}

const struct config *site_reload(const struct config *running)
{
	GError *error = NULL;

	return accepted(config_reload(running, &error), &error);
}

const char *site_reload_refusal(const struct config *running)
{
	GError *error = NULL;

	return refused(config_reload(running, &error), &error);
}

const struct config *from_yaml(const char *text)
{
	GError *error = NULL;

	return accepted(config_from_yaml(text, &error), &error);
}

const char *keys_of(const struct config *config, uint64_t guid, unsigned node_type, bool is_manager)
{
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));
	GString *text = g_string_new(NULL);

	policy_pkeys(config->policy, &(struct policy_port){ guid, node_type, is_manager }, keys);
	for (guint i = 0; i < keys->len; i++)
		g_string_append_printf(text, "%s%04x", i ? " " : "",
				       g_array_index(keys, uint16_t, i));
	return keep(g_string_free(text, false));
}

const char *warnings_of(const struct config *config)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < config->warnings->len; i++)
		g_string_append_printf(text, "%s\n", (char *)config->warnings->pdata[i]);
	return keep(g_string_free(text, false));
}

void assert_same_policy(const struct policy *a, const struct policy *b)
{
	g_autoptr(GBytes) left = policy_encode(a), right = policy_encode(b);

	ck_assert(g_bytes_equal(left, right));
}

void assert_round_trips(const struct config *config)
{
	g_autoptr(GBytes) bytes = policy_encode(config->policy);
	const struct policy *decoded = policy_decode(bytes);

	ck_assert_ptr_nonnull(decoded);
	assert_same_policy(config->policy, decoded);
	ck_assert_str_eq(keep(config_show(config, decoded)),
			 keep(config_show(config, config->policy)));
	policy_unref(decoded);

	site_write("converted.yaml", keep(config_to_yaml(config)));
	site_write("shown.yaml", keep(config_show(config, config->policy)));

	const struct config *converted = site_load("-F converted.yaml");
	g_autoptr(GPtrArray) changes = config_changes(config, config->policy, converted);

	ck_assert_msg(!changes->len, "%s", changes->len ? (char *)changes->pdata[0] : "");
	assert_same_policy(config->policy, converted->policy);
	assert_same_policy(config->policy, site_load("-F shown.yaml")->policy);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	add_congestion_tests(tests);
	add_files_tests(tests);
	add_options_tests(tests);
	add_partitions_tests(tests);
	add_qos_tests(tests);
	add_reference_tests(tests);
	add_pkeys_sim_tests(tests);
	add_qos_sim_tests(tests);
	add_keys_sim_tests(tests);
}
