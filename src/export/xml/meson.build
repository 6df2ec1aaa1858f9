xml_dep = common_dep
exporter_main = files()
