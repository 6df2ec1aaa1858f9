runtime_image_dep = declare_dependency(
  link_with: static_library('runtime-image', 'image.c', 'stacks.c', dependencies: symbolizer_dep),
  dependencies: symbolizer_dep,
)
executable('read-runtime', 'read-runtime.c', 'excerpt.c', dependencies: runtime_image_dep)
fuzz_targets += [['runtime', files('../../fuzz/runtime.c'), runtime_image_dep]]
unit_tests += [['java-frames', files('java-frames.c'), symbolizer_dep]]
unit_tests += [['runtime-seeds', files('seeds.c'), runtime_image_dep]]
unit_tests += [['runtime-memory', files('memory.c'), symbolizer_dep]]
