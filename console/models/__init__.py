"""Tables, constraints and querysets. Only actions write to them."""

from console.models.agent import Agent
from console.models.approval import Approval
from console.models.argument_rule import ArgumentRule
from console.models.attachment import Attachment, AttachmentLink
from console.models.audit import AuditContent, AuditEntry
from console.models.call import Call, Child, Message, OutputMessage
from console.models.degradation import DegradationRule
from console.models.evaluation import Attempt, Case, CaseSet, Evaluation, Recording
from console.models.event import Event
from console.models.grant import Grant, Remember
from console.models.identity import Identity
from console.models.level import LevelChange
from console.models.mcp_server import McpProbe, McpServer
from console.models.memory import Memory
from console.models.notification import Channel, Delivery, WebhookHost
from console.models.prompt import Prompt
from console.models.provider import AgentKey, Price, Provider
from console.models.quota import Quota
from console.models.redaction import RedactionRule
from console.models.retention import CheckpointTtl, Erasure, Pruning, Retention, SideThread
from console.models.rollout import Mirror, Rollout
from console.models.schedule import Schedule
from console.models.sent_form import SentForm
from console.models.server import AllowedOrigin, AssistantVersion, ServerRun, ServerThread, StreamBatch
from console.models.shop import Order, OrderNote, Refund
from console.models.store import HiddenItem, ItemWriter, StoreItem, StoreVectors
from console.models.tally import Tally, TallyMark
from console.models.task import Task, Thread
from console.models.token import ApiToken
from console.models.tool_rule import ToolRule
from console.models.tool_settings import Database, WebAccess
from console.models.touch import Touch
from console.models.version import Switch, Version
from console.models.worker import Worker

__all__ = [
    "Agent",
    "AgentKey",
    "AllowedOrigin",
    "ApiToken",
    "Approval",
    "ArgumentRule",
    "AssistantVersion",
    "Attachment",
    "AttachmentLink",
    "Attempt",
    "AuditContent",
    "AuditEntry",
    "Call",
    "Case",
    "CaseSet",
    "Channel",
    "CheckpointTtl",
    "Child",
    "Database",
    "DegradationRule",
    "Delivery",
    "Erasure",
    "Evaluation",
    "Event",
    "Grant",
    "HiddenItem",
    "Identity",
    "ItemWriter",
    "LevelChange",
    "McpProbe",
    "McpServer",
    "Memory",
    "Message",
    "Mirror",
    "Order",
    "OrderNote",
    "OutputMessage",
    "Price",
    "Prompt",
    "Provider",
    "Pruning",
    "Quota",
    "Recording",
    "RedactionRule",
    "Refund",
    "Remember",
    "Retention",
    "Rollout",
    "Schedule",
    "SentForm",
    "ServerRun",
    "ServerThread",
    "SideThread",
    "StoreItem",
    "StoreVectors",
    "StreamBatch",
    "Switch",
    "Tally",
    "TallyMark",
    "Task",
    "Thread",
    "ToolRule",
    "Touch",
    "Version",
    "WebAccess",
    "WebhookHost",
    "Worker",
]
