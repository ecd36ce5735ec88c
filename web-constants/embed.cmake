basalt_embed(basalt_web_constants bs_profile_metrics ${CMAKE_CURRENT_LIST_DIR}/profile-metrics.json)
