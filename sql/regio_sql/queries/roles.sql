-- The analyst and curator roles. A role is cluster-wide, so each database has its own pair.

-- name: select_role_suffix
-- The embedded server holds one store, which needs no suffix. An identifier has at most 63 bytes.
SELECT CASE
    WHEN current_setting('regio.embedded_database', true) = current_database() THEN ''
    WHEN octet_length(current_database()::text) <= 49 THEN '_' || current_database()
    ELSE '_' || left(encode(sha256(convert_to(current_database(), 'UTF8')), 'hex'), 32)
END

-- name: database_roles
SELECT base_name, base_name || ({select_role_suffix}) AS role_name
FROM unnest(ARRAY['regio_analyst', 'regio_curator']) base_name

-- name: granted_roles
-- Includes other databases' roles after an upgrade, a rename or CREATE DATABASE ... TEMPLATE.
SELECT DISTINCT r.rolname::text AS role_name
FROM pg_namespace n, aclexplode(n.nspacl) acl JOIN pg_roles r ON r.oid = acl.grantee
WHERE n.nspname = 'regio' AND r.oid <> n.nspowner AND r.rolname ~ '^regio_(analyst|curator)(_|$)'

-- name: has_stale_grants
SELECT NOT current_setting('transaction_read_only')::boolean AND EXISTS (
    SELECT FROM ({database_roles}) own FULL JOIN ({granted_roles}) granted USING (role_name)
    WHERE own.role_name IS NULL OR granted.role_name IS NULL
)

-- name: grant_roles
-- A user who may not create roles gets a store without them.
DO $$
DECLARE
    analyst text := 'regio_analyst' || ({select_role_suffix});
    curator text := 'regio_curator' || ({select_role_suffix});
    statement text;
BEGIN
    FOR statement IN
        SELECT format('CREATE ROLE %1$I; GRANT %1$I TO CURRENT_USER', role_name)
        FROM ({database_roles}) own WHERE to_regrole(quote_ident(role_name)) IS NULL
    LOOP
        EXECUTE statement;
    END LOOP;
    EXECUTE format($grants$
        GRANT USAGE ON SCHEMA regio TO %1$I, %2$I;
        GRANT SELECT ON ALL TABLES IN SCHEMA regio TO %1$I, %2$I;
        GRANT INSERT, UPDATE, DELETE, TRUNCATE ON regio.consistency_rules TO %2$I;
        GRANT UPDATE (looks_for, prior) ON regio.classes TO %2$I;
    $grants$, analyst, curator);
EXCEPTION WHEN insufficient_privilege THEN
    RAISE NOTICE 'the roles % and % were not set up', analyst, curator;
END $$

-- name: copy_shared_role_members
-- Up to format 13 all databases shared the unsuffixed roles. Their members keep access only if no
-- other database has used them, since it is otherwise unknown which database a member was added for.
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT DISTINCT format('GRANT %I TO %s', own.role_name, m.member::regrole)
        FROM ({database_roles}) own
        JOIN ({granted_roles}) granted ON granted.role_name = own.base_name
        JOIN pg_auth_members m ON m.roleid = to_regrole(own.base_name)
        WHERE own.role_name <> own.base_name
            AND NOT EXISTS (
                SELECT FROM pg_shdepend d JOIN pg_database db ON db.oid = d.dbid
                WHERE d.refobjid = m.roleid AND db.datname <> current_database())
            AND NOT EXISTS (
                SELECT FROM pg_roles
                WHERE starts_with(rolname, own.base_name || '_') AND rolname <> own.role_name)
    LOOP
        EXECUTE statement;
    END LOOP;
EXCEPTION WHEN insufficient_privilege OR undefined_object THEN
    RAISE NOTICE 'the members of regio_analyst and regio_curator were not copied';
END $$

-- name: revoke_foreign_roles
DO $$
DECLARE
    statement text;
BEGIN
    FOR statement IN
        SELECT format('REVOKE ALL ON %s FROM %I CASCADE', target, role_name)
        FROM (({granted_roles}) EXCEPT SELECT role_name FROM ({database_roles}) own) foreign_roles, (
            SELECT 'SCHEMA regio'
            UNION ALL
            SELECT format('regio.%I', relname) FROM pg_class
            WHERE relnamespace = 'regio'::regnamespace AND relacl IS NOT NULL
                AND pg_has_role(relowner, 'USAGE')
        ) targets (target)
    LOOP
        EXECUTE statement;
    END LOOP;
END $$

-- name: can_assume_role
SELECT coalesce(pg_has_role(to_regrole(quote_ident(%(role)s)), 'MEMBER'), false)
