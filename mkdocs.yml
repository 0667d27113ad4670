site_name: ecs-physics
use_directory_urls: false # so that the site also opens from a folder
exclude_docs: /tools/
hooks: [docs/tools/hooks.py] # adds the README as index.md, and the reference
watch: [README.md]
extra_css: [style.css]

theme:
  name: material
  font: false # it would fetch them
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight, toc.follow]
  palette:
    - { media: "(prefers-color-scheme: light)", scheme: default, primary: blue grey }
    - { media: "(prefers-color-scheme: dark)", scheme: slate, primary: blue grey }

plugins:
  - search:
      separator: '[\s\-.,()]+' # so that `raycast` finds `World.raycast`

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc: { permalink: true }

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - getting-started.md
  - coming-from.md
  - Entities and systems: [world.md, components.md, columns.md, systems.md, stages.md, esper.md]
  - Physics:
      - collision.md
      - queries.md
      - areas.md
      - terrain.md
      - surfaces.md
      - teams.md
      - characters.md
      - joints.md
      - soft-bodies.md
      - vehicles.md
  - Files: [scenes.md, import.md, urdf.md, determinism.md]
  - Tools: [commands.md, batch.md, viewer.md, rendering.md, profiling.md]
  - The engine: [performance.md, shipping.md, architecture.md]
