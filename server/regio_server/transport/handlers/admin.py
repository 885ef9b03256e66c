from regio_api.v1 import admin_pb2 as pb
from regio_server.context.request_context import Permissions, RequestContext
from regio_server.transport import tokens
from regio_sql.roles import ANALYST_ROLE, CURATOR_ROLE, build_role_url

SERVICE = pb.DESCRIPTOR.services_by_name["AdminService"]


def create_token(context: RequestContext, request: pb.CreateTokenRequest) -> pb.CreateTokenResponse:
    token = request.token
    permissions = Permissions(token.can_write, token.can_fetch_originals, token.collections)
    with context.app.database.open_session() as session:
        secret = tokens.create_token(session, token.name, permissions)
    return pb.CreateTokenResponse(secret=secret)


def list_tokens(context: RequestContext, _: pb.ListTokensRequest) -> pb.ListTokensResponse:
    with context.app.database.open_session() as session:
        return pb.ListTokensResponse(
            tokens=[pb.Token(**row._asdict()) for row in session.fetch_rows("select_tokens")]
        )


def revoke_token(context: RequestContext, request: pb.RevokeTokenRequest) -> pb.RevokeTokenResponse:
    with context.app.database.open_session() as session:
        tokens.revoke_token(session, request.name)
        context.app.revoked_tokens.reload_names(session)
    return pb.RevokeTokenResponse()


def enable_token(context: RequestContext, request: pb.EnableTokenRequest) -> pb.EnableTokenResponse:
    with context.app.database.open_session() as session:
        tokens.enable_token(session, request.name)
    return pb.EnableTokenResponse()


def get_database_url(
    context: RequestContext, request: pb.GetDatabaseUrlRequest
) -> pb.GetDatabaseUrlResponse:
    if request.role == request.ROLE_OWNER:
        return pb.GetDatabaseUrlResponse(url=context.app.database.url)
    role = CURATOR_ROLE if request.role == request.ROLE_CURATOR else ANALYST_ROLE
    url = build_role_url(context.app.database, role, context.caller, context.app.is_embedded)
    return pb.GetDatabaseUrlResponse(url=url)
