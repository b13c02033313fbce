/* The settings of the HTTP ports: their addresses, and the API's credentials and certificate. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/socket.h>

struct api_settings {
	char *listen; /* NULL: no API, and the files are not read */
	char *token_file, *users_file, *certificate_file, *key_file;

	/* What those files hold; NULL where there is no file. */
	char *token;
	GHashTable *users;	 /* a name to the hash of its password, for crypt(3) */
	GHashTable *viewers;	 /* the names of those who may only see the page */
	char *certificate, *key; /* PEM */
};

/* `text` is PORT (on loopback), HOST:PORT or [HOST]:PORT. Returns the address's size, or 0. */
socklen_t parse_listen_address(const char *text, struct sockaddr_storage *address, GError **error);
