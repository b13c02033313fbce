/* The seal's file: one line, with the kernel's boot ID and a count of batches. */
#include "store/seal.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { LINE_SIZE = 80 };

struct seal {
	char *path;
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
	g_free(seal->path);
	g_free(seal);
}

static bool is_newer(const char *path, const char *than)
{
	struct stat a, b;

	if (stat(path, &a) || stat(than, &b))
		return false;
	return a.st_mtim.tv_sec != b.st_mtim.tv_sec ? a.st_mtim.tv_sec > b.st_mtim.tv_sec :
						      a.st_mtim.tv_nsec > b.st_mtim.tv_nsec;
}

bool seal_holds(const struct seal *seal, uint64_t batches, const char *newer_voids)
{
	g_autofree char *line = NULL;

	/* A seal that we may not write is one that the last run may have failed to break. */
	if (!seal->boot_id || access(seal->path, W_OK) || !access(seal->veto_path, F_OK) ||
	    is_newer(newer_voids, seal->path) ||
	    !g_file_get_contents(seal->path, &line, NULL, NULL) ||
	    !g_str_has_prefix(line, seal->boot_id))
		return false;
	return g_ascii_string_to_unsigned(g_strstrip(line + strlen(seal->boot_id)), 10, 0, batches,
					  NULL, NULL);
}

void seal_make(struct seal *seal, uint64_t batches)
{
	if (seal->made || !seal->boot_id)
		return;
	if (seal->fd >= 0)
		close(seal->fd);
	seal->fd = open(seal->path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
	seal->made = seal->fd >= 0;
	seal_update(seal, batches);
	if (seal->made)
		unlink(seal->veto_path);
}

void seal_update(const struct seal *seal, uint64_t batches)
{
	char line[LINE_SIZE];

	if (seal->fd < 0)
		return;
	g_snprintf(line, sizeof(line), "%s %020" PRIu64 "\n", seal->boot_id, batches);
	if (pwrite(seal->fd, line, strlen(line), 0) < 0)
		unlink(seal->path);
}

void seal_break(struct seal *seal)
{
	if (unlink(seal->path) && errno != ENOENT && errno != ENOTDIR)
		g_file_set_contents_full(seal->veto_path, "", 0, G_FILE_SET_CONTENTS_NONE, 0600,
					 NULL);
	seal->made = false;
}
