/*
 * The marker's file is one line: the kernel's boot ID, a count of batches, when the SA last
 * answered (monotonic, in ms) and when the line was written (real time, in us). Version 0.2.0 wrote
 * only the first two. Numbers have 20 digits, so a line that is cut short is no marker.
 */
#include "store/marker.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MARKER_PATTERN "^(\\S+) (\\d{20})(?: (\\d{20}) (\\d{20}))?\n\\z"
enum { BOOT_ID = 1, BATCHES, SERVED_MS, WRITTEN_US }; /* its groups */
enum { LINE_SIZE = 128 };
/* File times lag by a clock tick, and the write follows the reading of the clock. */
enum { FILE_TIME_SLACK_US = 50000 };

struct marker {
	char *path, *store_path;
	char *veto_path; /* a file there voids the marker */
	char *boot_id;	 /* NULL: unknown, and no marker holds */
	int fd;
	bool made;
};

struct marker *marker_new(const char *store_path, const char *runtime_dir)
{
	g_autofree char *name = g_path_get_basename(store_path);
	struct marker *marker = g_new0(struct marker, 1);

	marker->path = g_strconcat(store_path, ".seal", NULL);
	marker->store_path = g_strdup(store_path);
	marker->veto_path = g_strdup_printf("%s/%s.unsealed", runtime_dir, name);
	marker->fd = -1;
	if (g_file_get_contents("/proc/sys/kernel/random/boot_id", &marker->boot_id, NULL, NULL))
		g_strstrip(marker->boot_id);
	return marker;
}

void marker_free(struct marker *marker)
{
	if (marker->fd >= 0)
		close(marker->fd);
	g_free(marker->boot_id);
	g_free(marker->veto_path);
	g_free(marker->store_path);
	g_free(marker->path);
	g_free(marker);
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
static int64_t since_last_write_ms(const struct marker *marker)
{
	int64_t written_us = MAX(modified_us(marker->path), modified_us(marker->store_path));

	return llabs(g_get_real_time() - written_us) / 1000;
}

const char *marker_check(const struct marker *marker, const char *guid2lid, uint64_t now_ms,
			 struct marker_contents *contents)
{
	g_autoptr(GRegex) pattern = g_regex_new(MARKER_PATTERN, G_REGEX_RAW, 0, NULL);
	g_autofree char *line = NULL;
	g_autoptr(GMatchInfo) match = NULL;
	struct stat about;

	/* A marker that we may not write is one that the last run may have failed to remove. */
	if (access(marker->path, W_OK) || !access(marker->veto_path, F_OK) ||
	    stat(marker->path, &about) || !g_file_get_contents(marker->path, &line, NULL, NULL))
		return "the last run did not end as a master with a working store";
	if (!g_regex_match(pattern, line, 0, &match))
		return "the store's .seal is damaged";

	g_autofree char *boot_id = g_match_info_fetch(match, BOOT_ID);
	bool has_times = g_match_info_get_match_count(match) > WRITTEN_US;
	uint64_t written_us =
		has_times ? number_in(match, WRITTEN_US) : (uint64_t)time_us(about.st_mtim);

	if (g_strcmp0(boot_id, marker->boot_id) != 0)
		return "this host has rebooted";
	if (number_in(match, BATCHES) > contents->batches)
		return "the store lacks the last changes";
	if (modified_us(guid2lid) > time_us(about.st_mtim))
		return "OpenSM has run here since";
	if (llabs((int64_t)(time_us(about.st_ctim) - written_us)) > FILE_TIME_SLACK_US)
		return "the store is a copy";
	contents->served_ms = has_times ? (int64_t)MIN(number_in(match, SERVED_MS), now_ms) :
					  (int64_t)now_ms - since_last_write_ms(marker);
	return NULL;
}

void marker_make(struct marker *marker, const struct marker_contents *contents)
{
	if (marker->made || !marker->boot_id)
		return;
	if (marker->fd >= 0)
		close(marker->fd);
	marker->fd = open(marker->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	marker->made = marker->fd >= 0;
	marker_update(marker, contents);
	if (marker->made)
		unlink(marker->veto_path);
}

void marker_update(const struct marker *marker, const struct marker_contents *contents)
{
	char line[LINE_SIZE];

	if (marker->fd < 0)
		return;
	g_snprintf(line, sizeof(line), "%s %020" PRIu64 " %020" PRId64 " %020" PRId64 "\n",
		   marker->boot_id, contents->batches, MAX(contents->served_ms, 0),
		   g_get_real_time());
	if (pwrite(marker->fd, line, strlen(line), 0) < 0)
		unlink(marker->path);
}

bool marker_is_in_place(const struct marker *marker)
{
	struct stat ours, there;

	return marker->fd < 0 || (!fstat(marker->fd, &ours) && !stat(marker->path, &there) &&
				  ours.st_dev == there.st_dev && ours.st_ino == there.st_ino);
}

void marker_remove(struct marker *marker)
{
	if (unlink(marker->path) && errno != ENOENT && errno != ENOTDIR)
		g_file_set_contents_full(marker->veto_path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600,
					 NULL);
	marker->made = false;
}
