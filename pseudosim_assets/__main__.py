from pseudosim_assets.cli import main

main()
