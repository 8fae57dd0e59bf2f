"""The application and its frame: the start page, menus, the open study and the manual."""
