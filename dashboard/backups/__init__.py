"""One archive of the database and the stored files, which loads into either kind of database."""
