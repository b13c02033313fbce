/*
 * The seal's file is one line: the kernel's boot ID, a count of batches, when the SA last answered
 * (monotonic, in ms) and when the line was written (real time, in us). Version 0.2.0 wrote only
 * the first two. Numbers have 20 digits, so a line that is cut short is no seal.
 */
#include "store/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEAL_PATTERN "^(\\S+) (\\d{20})(?: (\\d{20}) (\\d{20}))?\n\\z"
enum { BOOT_ID = 1, BATCHES, SERVED_MS, WRITTEN_US }; /* its groups */
enum { LINE_SIZE = 128 };
/* File times lag by a clock tick, and the write follows the reading of the clock. */
enum { FILE_TIME_SLACK_US = 50000 };

struct seal {
	char *path, *store_path;
	char *veto_path; /* a file there voids the seal */
	char *boot_id;	 /* NULL: unknown, and no seal holds */
	int fd;
	bool made;
};

struct seal *seal_new(const char *store_path, const char *runtime_dir)
{
	g_autofree char *name = g_path_get_basename(store_path);
	struct seal *seal = g_new0(struct seal, 1);

	seal->path = g_strconcat(store_path, ".seal", NULL);
	seal->store_path = g_strdup(store_path);
	seal->veto_path = g_strdup_printf("%s/%s.unsealed", runtime_dir, name);
	seal->fd = -1;
	if (g_file_get_contents("/proc/sys/kernel/random/boot_id", &seal->boot_id, NULL, NULL))
		g_strstrip(seal->boot_id);
	return seal;
}

void seal_free(struct seal *seal)
{
	if (seal->fd >= 0)
		close(seal->fd);
	g_free(seal->boot_id);
	g_free(seal->veto_path);
	g_free(seal->store_path);
	g_free(seal->path);
	g_free(seal);
}

static int64_t time_us(struct timespec time)
{
	return time.tv_sec * G_USEC_PER_SEC + time.tv_nsec / 1000;
}

/* 0 if there is no such file. */
static int64_t modified_us(const char *path)
{
	struct stat about;

	return stat(path, &about) ? 0 : time_us(about.st_mtim);
}

static uint64_t number_in(const GMatchInfo *match, int group)
{
	g_autofree char *digits = g_match_info_fetch(match, group);

	return g_ascii_strtoull(digits, NULL, 10);
}

/* Version 0.2.0 served at least until it last wrote, which a clean stop does too. */
static int64_t since_last_write_ms(const struct seal *seal)
{
	int64_t written_us = MAX(modified_us(seal->path), modified_us(seal->store_path));

	return llabs(g_get_real_time() - written_us) / 1000;
}

const char *seal_check(const struct seal *seal, const char *guid2lid, uint64_t now_ms,
		       struct seal_contents *contents)
{
	g_autoptr(GRegex) pattern = g_regex_new(SEAL_PATTERN, G_REGEX_RAW, 0, NULL);
	g_autofree char *line = NULL;
	g_autoptr(GMatchInfo) match = NULL;
	struct stat about;

	/* A seal that we may not write is one that the last run may have failed to break. */
	if (access(seal->path, W_OK) || !access(seal->veto_path, F_OK) ||
	    stat(seal->path, &about) || !g_file_get_contents(seal->path, &line, NULL, NULL))
		return "the last run did not end as a master with a working store";
	if (!g_regex_match(pattern, line, 0, &match))
		return "the store's seal is damaged";

	g_autofree char *boot_id = g_match_info_fetch(match, BOOT_ID);
	bool has_times = g_match_info_get_match_count(match) > WRITTEN_US;
	uint64_t written_us =
		has_times ? number_in(match, WRITTEN_US) : (uint64_t)time_us(about.st_mtim);

	if (g_strcmp0(boot_id, seal->boot_id) != 0)
		return "this host has rebooted";
	if (number_in(match, BATCHES) > contents->batches)
		return "the store lacks the last changes";
	if (modified_us(guid2lid) > time_us(about.st_mtim))
		return "OpenSM has run here since";
	if (llabs((int64_t)(time_us(about.st_ctim) - written_us)) > FILE_TIME_SLACK_US)
		return "the store is a copy";
	contents->served_ms = has_times ? (int64_t)MIN(number_in(match, SERVED_MS), now_ms) :
					  (int64_t)now_ms - since_last_write_ms(seal);
	return NULL;
}

void seal_make(struct seal *seal, const struct seal_contents *contents)
{
	if (seal->made || !seal->boot_id)
		return;
	if (seal->fd >= 0)
		close(seal->fd);
	seal->fd = open(seal->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	seal->made = seal->fd >= 0;
	seal_update(seal, contents);
	if (seal->made)
		unlink(seal->veto_path);
}

void seal_update(const struct seal *seal, const struct seal_contents *contents)
{
	char line[LINE_SIZE];

	if (seal->fd < 0)
		return;
	g_snprintf(line, sizeof(line), "%s %020" PRIu64 " %020" PRId64 " %020" PRId64 "\n",
		   seal->boot_id, contents->batches, MAX(contents->served_ms, 0),
		   g_get_real_time());
	if (pwrite(seal->fd, line, strlen(line), 0) < 0)
		unlink(seal->path);
}

bool seal_is_in_place(const struct seal *seal)
{
	struct stat ours, there;

	return seal->fd < 0 || (!fstat(seal->fd, &ours) && !stat(seal->path, &there) &&
				ours.st_dev == there.st_dev && ours.st_ino == there.st_ino);
}

void seal_break(struct seal *seal)
{
	if (unlink(seal->path) && errno != ENOENT && errno != ENOTDIR)
		g_file_set_contents_full(seal->veto_path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600,
					 NULL);
	seal->made = false;
}
