"""What a PostgreSQL server holds: the log, one head row, and the guards on both."""

FORMAT = 1

CREATE = f"""
CREATE TABLE opledger.events (
    seq  bigint PRIMARY KEY,
    body bytea NOT NULL
);

-- Writers take turns by locking this row. A sequence would leave gaps, and would let a later
-- number commit first, so that a reader who tails the log misses the earlier one.
CREATE TABLE opledger.head (
    single boolean PRIMARY KEY DEFAULT true CHECK (single),
    format integer NOT NULL,
    size   bigint NOT NULL,
    root   bytea NOT NULL CHECK (length(root) = 32)
);
INSERT INTO opledger.head (format, size, root) VALUES ({FORMAT}, 0, sha256(''));

CREATE FUNCTION opledger.refuse() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog AS $$
BEGIN
    RAISE 'the log is append-only: % on % is refused', TG_OP, TG_TABLE_NAME;
END $$;

CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON opledger.events
FOR EACH STATEMENT EXECUTE FUNCTION opledger.refuse();

CREATE TRIGGER append_only BEFORE INSERT OR DELETE OR TRUNCATE ON opledger.head
FOR EACH STATEMENT EXECUTE FUNCTION opledger.refuse();

-- Together these two keep the events at exactly 1 to head.size, at one check a statement.
CREATE FUNCTION opledger.require_under_head() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog AS $$
DECLARE
    last_allowed bigint := (SELECT size FROM opledger.head);
BEGIN
    IF EXISTS (SELECT FROM added WHERE seq NOT BETWEEN 1 AND last_allowed) THEN
        RAISE 'the log is append-only: the head allows no event beyond %', last_allowed;
    END IF;
    RETURN NULL;
END $$;

CREATE TRIGGER under_head AFTER INSERT ON opledger.events REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION opledger.require_under_head();

CREATE FUNCTION opledger.require_no_gap() RETURNS trigger
LANGUAGE plpgsql SET search_path = pg_catalog AS $$
DECLARE
    added bigint := (SELECT count(*) FROM opledger.events WHERE seq > OLD.size AND seq <= NEW.size);
BEGIN
    IF added = 0 OR added <> NEW.size - OLD.size THEN
        RAISE 'the log is append-only: the head went from % to % with % new events',
            OLD.size, NEW.size, added;
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER no_gap AFTER UPDATE OF size, root ON opledger.head
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION opledger.require_no_gap();
"""
