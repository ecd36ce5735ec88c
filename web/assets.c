#include "web/assets.h"

#ifdef BASALT_HAS_PAGE
/* web.cmake defines these. */
extern const unsigned char bs_web_html[], bs_web_script[], bs_web_styles[], bs_web_icon[], bs_web_licenses[];
extern const size_t bs_web_html_size, bs_web_script_size, bs_web_styles_size, bs_web_icon_size, bs_web_licenses_size;
#endif

const bs_asset bs_assets[] = {
#ifdef BASALT_HAS_PAGE
    {"/", "text/html; charset=utf-8", bs_web_html, &bs_web_html_size},
    {"/app.js", "text/javascript; charset=utf-8", bs_web_script, &bs_web_script_size},
    {"/app.css", "text/css; charset=utf-8", bs_web_styles, &bs_web_styles_size},
    {"/icon.svg", "image/svg+xml", bs_web_icon, &bs_web_icon_size},
    {"/licenses.txt", "text/plain; charset=utf-8", bs_web_licenses, &bs_web_licenses_size},
#endif
    {0},
};
