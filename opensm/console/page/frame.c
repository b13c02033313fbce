#include "console/page/frame.h"

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* The files of this folder, by way of embed.py. */
extern const char page_html[], page_css[], fabric_js[], layout_js[], drawing_js[], panels_js[],
	live_js[], page_js[];

/* The page's policy allows only the script with this digest. */
static char *script_digest(const char *script)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];
	size_t size = sizeof(digest);

	g_checksum_update(checksum, (const uint8_t *)script, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

char *page_frame(const char *data)
{
	GString *page = g_string_new(page_html);
	g_autofree char *script =
		g_strconcat(fabric_js, layout_js, drawing_js, panels_js, live_js, page_js, NULL);
	g_autofree char *digest = script_digest(script);
	/* Without a '<', no text from the fabric can end the element that holds the data. */
	g_auto(GStrv) pieces = g_strsplit(data ?: "null", "<", 0);
	g_autofree char *escaped = g_strjoinv("\\u003c", pieces);

	g_string_replace(page, "@DIGEST@", digest, 1);
	g_string_replace(page, "@CONNECT@", data ? "none" : "self", 1);
	g_string_replace(page, "@STYLE@", page_css, 1);
	g_string_replace(page, "@SCRIPT@", script, 1);
	g_string_replace(page, "@DATA@", escaped, 1); /* last: it may hold any text */
	return g_string_free(page, false);
}
