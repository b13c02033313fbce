/* The page of `ibsmctl report` and of the HTTP port: one HTML file with its style and script. */
#pragma once

/* It has the rates of so many busy ports, and as many congested ones. A job's are all listed. */
enum { PAGE_PORTS_RANKED = 1000 };

/* `data` is JSON, as fabric.js describes it. With NULL, the page keeps asking its server. */
char *page_frame(const char *data);
