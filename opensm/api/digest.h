/* HMAC-SHA-256, for comparing secrets and for signing with them. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct digest {
	uint8_t bytes[32];
};

static inline struct digest digest_of(const char *key, const char *bytes, size_t size)
{
	GHmac *hmac = g_hmac_new(G_CHECKSUM_SHA256, (const uint8_t *)key, strlen(key));
	struct digest digest;

	g_hmac_update(hmac, (const uint8_t *)bytes, (gssize)size);
	g_hmac_get_digest(hmac, digest.bytes, &(size_t){ sizeof(digest.bytes) });
	g_hmac_unref(hmac);
	return digest;
}

/* It takes the same time wherever they differ. */
static inline bool same_digest(struct digest a, struct digest b)
{
	volatile uint8_t difference = 0;

	for (size_t i = 0; i < sizeof(a.bytes); i++)
		difference |= a.bytes[i] ^ b.bytes[i];
	return !difference;
}
