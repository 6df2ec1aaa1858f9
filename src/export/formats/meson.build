formats_dep = common_dep
