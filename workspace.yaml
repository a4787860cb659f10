load_from:
  - python_module:
      module_name: pseudosim_assets.definitions
      location_name: pseudosim
