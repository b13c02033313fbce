/* The HTTP port for Prometheus: GET /metrics, and nothing else. */
#pragma once

#include "console/http.h"

extern const struct http_service metrics_service;
