/* ibsmd: reads the configuration, and does what it asks for. */
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/daemon.h"
#include "daemon/process.h"

enum { EXIT_BAD_CONFIG = 2 };

static int fail(GError *error, int status)
{
	fprintf(stderr, "ibsmd: %s\n", error->message);
	g_error_free(error);
	return status;
}

static void print_check(const struct config *config)
{
	for (guint i = 0; i < config->warnings->len; i++)
		fprintf(stderr, "ibsmd: warning: %s\n", (char *)config->warnings->pdata[i]);
	for (guint i = 0; i < config->files->len; i++)
		printf("read %s\n", (char *)config->files->pdata[i]);
	puts("the configuration is valid");
}

/* Otherwise the next file opened would become standard error, and get its messages. */
static void occupy_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static int start(const struct config *config)
{
	/*
	 * A closed pipe or a file at its size limit is only a failed write. SIGHUP and SIGUSR1 must
	 * not kill the daemon before it handles them.
	 */
	static const int ignored[] = { SIGPIPE, SIGXFSZ, SIGHUP, SIGUSR1 };
	GError *error = NULL;
	int parent = -1;

	mallopt(M_ARENA_MAX, 1); /* so that workers reuse what the loop has freed */
	occupy_standard_descriptors();
	for (size_t i = 0; i < G_N_ELEMENTS(ignored); i++)
		signal(ignored[i], SIG_IGN);
	if (config->background && (parent = process_fork(&error)) < 0)
		return fail(error, EXIT_FAILURE);
	return daemon_run(config, parent);
}

int main(int argc, char **argv)
{
	GError *error = NULL;
	const struct config *config = config_load(argv, &error);
	g_autofree char *usage = NULL;
	int status = EXIT_SUCCESS;

	if (!config)
		return fail(error, EXIT_BAD_CONFIG);
	switch (config->action) {
	case CONFIG_HELP:
		usage = config_usage();
		fputs(usage, stdout);
		break;
	case CONFIG_VERSION:
		puts("ibsmd " IBSMD_VERSION);
		break;
	case CONFIG_CHECK:
		print_check(config);
		break;
	case CONFIG_RUN:
		status = start(config);
		break;
	}
	config_unref(config);
	return status;
}
