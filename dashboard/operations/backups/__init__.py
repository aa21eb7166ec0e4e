"""One archive of the database and the stored files, for either kind of database."""
