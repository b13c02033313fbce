/*
 * libmicrohttpd, loaded only when an HTTP port is opened. It brings GnuTLS with it, which takes a
 * small daemon from 7.4 MB to 10.2 MB.
 */
#pragma once

#include <glib.h>
#include <microhttpd.h>
#include <stdbool.h>

/* clang-format off */
#define MHD_FUNCTIONS(EACH) \
	EACH(add_response_header) \
	EACH(create_response_from_buffer_with_free_callback) \
	EACH(create_response_from_callback) \
	EACH(destroy_response) \
	EACH(get_connection_info) \
	EACH(get_daemon_info) \
	EACH(get_timeout) \
	EACH(lookup_connection_value) \
	EACH(queue_response) \
	EACH(resume_connection) \
	EACH(run) \
	EACH(start_daemon) \
	EACH(stop_daemon) \
	EACH(suspend_connection)
/* clang-format on */

#define MHD_POINTER(name) typeof(MHD_##name) *(name);

/* After mhd_load(), mhd.run() is MHD_run(), and so on. */
extern struct mhd {
	MHD_FUNCTIONS(MHD_POINTER)
} mhd;

/* The library stays until the process ends. */
bool mhd_load(GError **error);
